package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"os"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// maxResponseFile leaves room for headers and chunking around the largest body.
const maxResponseFile = 2 * api.MaxResponseBytes

// readFile returns up to limit bytes of a file, or of standard input for "-".
func (a *app) readFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	return interruptibly(ctx, func() ([]byte, error) {
		in := a.in
		if path != "-" {
			file, err := os.Open(path)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			in = file
		}
		return io.ReadAll(io.LimitReader(in, limit))
	})
}

func (a *app) readResponse(ctx context.Context, path string) (*api.Response, error) {
	text, err := a.readFile(ctx, path, maxResponseFile+1)
	if err == nil && len(text) > maxResponseFile {
		err = fmt.Errorf("it is too long: the limit for a body is %d bytes", api.MaxResponseBytes)
	}
	var response *api.Response
	if err == nil {
		response, err = parseResponse(text)
	}
	if err != nil {
		return nil, fmt.Errorf("--response %s: %w", path, err)
	}
	return response, nil
}

// parseResponse takes a bare body, or a whole response as it is on the wire, as
// `curl -i` saves it, or as a person types it. http.ReadResponse would refuse
// curl's "HTTP/2", and cut an edited body to its old Content-Length.
func parseResponse(text []byte) (*api.Response, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	whole := bytes.TrimLeft(text, " \t\r\n")
	if !bytes.HasPrefix(whole, []byte("HTTP/")) {
		contentType := http.DetectContentType(text)
		if json.Valid(text) {
			contentType = "application/json"
		}
		return &api.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {contentType}}, Body: text}, nil
	}
	reader := textproto.NewReader(bufio.NewReader(bytes.NewReader(whole)))
	line, _ := reader.ReadLine() // there is at least the prefix
	if strings.Contains(strings.TrimSpace(line), "\r") {
		return nil, errors.New("its lines end in CR alone: save it with LF or CRLF")
	}
	words := append(strings.Fields(line), "")
	status, err := strconv.Atoi(words[1])
	if err != nil {
		return nil, fmt.Errorf(`%q is not a status line such as "HTTP/1.1 200 OK"`, line)
	}
	header, err := reader.ReadMIMEHeader()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%w: put an empty line between the headers and the body", err)
	}
	body, _ := io.ReadAll(reader.R) // it is in memory
	if status < http.StatusOK && bytes.HasPrefix(body, []byte("HTTP/")) {
		return parseResponse(body) // that was an interim response
	}
	body = unframe(header, body)
	for _, framing := range []string{"Content-Length", "Transfer-Encoding", "Connection"} {
		header.Del(framing)
	}
	return &api.Response{Status: status, Header: header, Body: body}, nil
}

// unframe believes the framing headers only where the body bears them out.
func unframe(header textproto.MIMEHeader, body []byte) []byte {
	if strings.EqualFold(header.Get("Transfer-Encoding"), "chunked") {
		if joined, err := io.ReadAll(httputil.NewChunkedReader(bytes.NewReader(body))); err == nil {
			return joined
		}
	}
	// An editor adds a final line break.
	if n, err := strconv.Atoi(header.Get("Content-Length")); err == nil && n >= 0 && n < len(body) && len(bytes.TrimSpace(body[n:])) == 0 {
		return body[:n]
	}
	return body
}
