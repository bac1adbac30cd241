package fingerprint_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
)

// streamedSum takes a body of any size for a large one, which may be in chunks. It ignores body.nonce.
func streamedSum(t *testing.T, mediaType, body string, headers ...string) string {
	r := request("/", mediaType, "", headers...)
	r.Body = fingerprint.LargeBody(r.Header, func() io.Reader { return strings.NewReader(body) }).WithoutChunks()
	if err := r.Body.Scan(t.Context()); err != nil {
		t.Fatal(err)
	}
	return string(r.Sum(selectors("body.nonce")))
}

func inChunks(text string, size int, signature string) (framed string) {
	for chunk := range slices.Chunk([]byte(text), size) {
		framed += fmt.Sprintf("%x;chunk-signature=%s\r\n%s\r\n", len(chunk), signature, chunk)
	}
	return framed + "0\r\nx-amz-trailer-signature:" + signature + "\r\n\r\n"
}

// inParts has a new boundary each time.
func inParts(pairs ...string) (mediaType, body string) {
	var out bytes.Buffer
	form := multipart.NewWriter(&out)
	for pair := range slices.Chunk(pairs, 2) {
		_ = form.WriteField(pair[0], pair[1])
	}
	_ = form.Close()
	return form.FormDataContentType(), out.String()
}

func TestALargeBodyIsComparedWithoutItsFraming(t *testing.T) {
	const binary, encoding = "application/octet-stream", "Content-Encoding"
	text := strings.Repeat("some text\r\n", 20_000)
	form := func(pairs ...string) string {
		mediaType, body := inParts(pairs...)
		return streamedSum(t, mediaType, body)
	}
	formType, formBody := inParts("file", text, "name", "a")
	small := request("/", binary, inChunks(text, 1000, "c"), encoding, "aws-chunked")
	small.Body = small.Body.WithoutChunks()
	cut := zipped(text)[:100]
	// Each row is one request, sent in different ways.
	rows := [][]string{
		{streamedSum(t, binary, text), streamedSum(t, binary, zipped(text), encoding, "gzip"), streamedSum(t, binary, zipped(text[:5])+zipped(text[5:]), encoding, "gzip")},
		{streamedSum(t, binary, text+"!")},
		{streamedSum(t, jsonType, text)},
		{streamedSum(t, binary, text, encoding, "gzip")},
		{streamedSum(t, binary, cut, encoding, "gzip")},
		{streamedSum(t, binary, cut[:99], encoding, "gzip")},
		{
			streamedSum(t, binary, inChunks(text, 8192, "a"), encoding, "aws-chunked"),
			streamedSum(t, binary, inChunks(text, 65536, "b"), encoding, "aws-chunked"), string(small.Sum(nil)),
		},
		{streamedSum(t, binary, inChunks(text+"!", 8192, "a"), encoding, "aws-chunked")},
		{streamedSum(t, binary, inChunks(text, 8192, "a")[:len(text)], encoding, "aws-chunked")},
		{form("file", text, "name", "a"), form("name", "a", "nonce", "1", "file", text), streamedSum(t, formType, zipped(formBody), encoding, "gzip")},
		{form("file", text, "name", "b")},
		{form("file", text+"!", "name", "a")},
		{streamedSum(t, formType, formBody[:len(formBody)-10])},
		// A part's head that is past the bound leaves the boundary in.
		{form(strings.Repeat("n", 100_000), "a")},
		{form(strings.Repeat("n", 100_000), "a")},
	}
	seen := map[string]int{}
	for i, row := range rows {
		if len(slices.Compact(row)) != 1 {
			t.Errorf("the requests of row %d differ", i)
		}
		if other, ok := seen[row[0]]; ok {
			t.Errorf("rows %d and %d agree", other, i)
		}
		seen[row[0]] = i
	}
}

func TestALargeBodyThatCannotBeReadHasNoFingerprint(t *testing.T) {
	broken, opened := errors.New("the disk failed once"), 0
	body := fingerprint.LargeBody(http.Header{"Content-Encoding": {"gzip"}}, func() io.Reader {
		opened++
		if opened == 1 {
			return iotest.ErrReader(broken)
		}
		return strings.NewReader(zipped("text"))
	})
	if err := body.Scan(t.Context()); !errors.Is(err, broken) {
		t.Errorf("got %v, want %v", err, broken)
	}
}
