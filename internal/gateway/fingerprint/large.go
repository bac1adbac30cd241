package fingerprint

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// A large body that is past one of these bounds is compared with less understanding.
const (
	maxLargeDecodedBytes = 8 << 30
	maxChunkLineBytes    = 4 << 10
	maxPartHeadBytes     = 64 << 10
	maxPartNameBytes     = 256
)

// large is what a Body has in place of data, if it is not in memory.
type large struct {
	// open reads it from its start: as it was sent, or once Scan has undone its encoding, without that.
	open          func() io.Reader
	mayHaveChunks bool
	// start is as much of it as a recorded request keeps.
	start []byte
}

// LargeBody returns a body that is only ever read as a stream, with flat memory. It has
// no JSON, and none of its fields has a value to give. Call Scan before it is compared.
func LargeBody(header http.Header, open func() io.Reader) *Body {
	b := describedBy(header)
	b.open = open
	return b
}

// Large reports whether the body came from LargeBody.
func (b *Body) Large() bool { return b.open != nil }

// Open is Plain as a stream, for a body of any size.
func (b *Body) Open() io.Reader {
	if b.Large() {
		return b.open()
	}
	return bytes.NewReader(b.data)
}

// Scan sums up a large body. It fails if ctx ends or the body cannot be read, since
// to take that for a malformed body would give an honest retry another fingerprint.
func (b *Body) Scan(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	sent, encoding := b.open, b.encoding
	watched := func() io.Reader { return bufio.NewReaderSize(watchedReader{ctx, fail, sent()}, 64<<10) }
	if decoder(encoding, watched()) != nil {
		b.open, b.encoding = func() io.Reader { return decoded(encoding, sent()) }, ""
		if b.scan(func() io.Reader { return decoded(encoding, watched()) }) {
			return context.Cause(ctx)
		}
		b.open, b.encoding = sent, encoding
	}
	b.scan(watched)
	return context.Cause(ctx)
}

// scan tries each shape that the body may have, and reports whether it could be read.
func (b *Body) scan(open func() io.Reader) bool {
	kind, params, err := mime.ParseMediaType(b.mediaType)
	typed := err == nil && b.encoding == ""
	content, found := sha256.New(), streamed
	if b.mayHaveChunks && unchunk(content, open(), maxChunkLineBytes) {
		found = chunked
	} else if typed && strings.HasPrefix(kind, "multipart/") {
		b.fields = sumParts(open(), params["boundary"])
	}
	if b.fields != nil {
		b.takeParts(kind, params)
	} else {
		if found == streamed {
			content.Reset()
			if _, err := io.Copy(content, open()); err != nil {
				return false
			}
		}
		b.content = content.Sum(nil)
	}
	if typed {
		b.respell(kind, params)
	}
	b.shape = cmp.Or(b.shape, found)
	b.keepStart(open())
	return true
}

// keepStart keeps nothing of a body in which nobody could look for credentials.
func (b *Body) keepStart(body io.Reader) {
	var start bytes.Buffer
	body = io.LimitReader(body, 2*api.MaxRecordedRequestBytes)
	switch {
	case b.shape == chunked && (b.encoding == "" || b.encoding == "aws-chunked"):
		unchunk(&start, body, maxChunkLineBytes)
	case b.encoding == "":
		_, _ = start.ReadFrom(body) // Scan hears of a failure
	}
	b.start = start.Bytes()
}

// sumParts is parseMultipart with a sum in place of each part's content and headers.
func sumParts(body io.Reader, boundary string) (fields []field) {
	limited := &io.LimitedReader{R: body}
	for parts := multipart.NewReader(limited, boundary); len(fields) < maxFields; {
		limited.N = maxPartHeadBytes
		part, err := parts.NextRawPart()
		if limited.N > 0 && afterLastPart(err) {
			return fields
		}
		if limited.N == 0 || err != nil || len(part.FormName()) > maxPartNameBytes {
			return nil
		}
		limited.N = math.MaxInt64
		content := sha256.New()
		if _, err := io.Copy(content, part); err != nil {
			return nil
		}
		fields = append(fields, field{
			name: strings.Clone(part.FormName()), value: fmt.Sprintf("%x", content.Sum(nil)),
			manner: fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", part.Header))),
		})
	}
	return nil
}

// decoded fails where a body is damaged, or grows past the bound.
func decoded(encoding string, sent io.Reader) io.Reader {
	plain := decoder(encoding, sent)
	if plain == nil {
		return http.NoBody // its start could be read before, so this is a failure of the disk's
	}
	return http.MaxBytesReader(nil, io.NopCloser(plain), maxLargeDecodedBytes)
}

// watchedReader tells a failure to read a body from a fault in what was read.
type watchedReader struct {
	ctx  context.Context
	fail context.CancelCauseFunc
	from io.Reader
}

func (w watchedReader) Read(p []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := w.from.Read(p)
	if err != nil && err != io.EOF {
		w.fail(err)
	}
	return n, err
}
