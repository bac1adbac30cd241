package sigv4

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
)

const (
	// maxChunkBytes bounds what is held back, since a chunk's signature comes before its data.
	maxChunkBytes   = 256 << 10
	maxTrailerBytes = 4 << 10
	hexBytes        = 2 * sha256.Size

	chunkMark   = ";chunk-signature="
	trailerMark = "x-amz-trailer-signature:"
)

var (
	errChunks    = errors.New("its body is not whole aws-chunked data with signatures, as its X-Amz-Content-Sha256 says: send it again")
	errChunkSize = fmt.Errorf("its body has a signed chunk of more than %d KiB: use smaller chunks, or turn off payload signing", maxChunkBytes>>10)
)

// signPart returns the signature of the next chunk, or of the trailer.
type signPart func(data []byte, trailer bool) string

// chain makes each signature from the one before, starting at the header's. The SDK
// signs no trailer, and does not give out its key.
func chain(secret string, scope Scope, at time.Time, previous string) signPart {
	steps := []string{at.UTC().Format("20060102"), scope.Region, scope.Service, "aws4_request"}
	key := []byte("AWS4" + secret)
	for _, step := range steps {
		key = mac(key, step)
	}
	stamp := at.UTC().Format("20060102T150405Z") + "\n" + strings.Join(steps, "/")
	return func(data []byte, trailer bool) string {
		text := fmt.Sprintf("%s-PAYLOAD\n%s\n%s\n%x\n", algorithm, stamp, previous, sha256.Sum256(nil))
		if trailer {
			text = fmt.Sprintf("%s-TRAILER\n%s\n%s\n", algorithm, stamp, previous)
		}
		previous = hex.EncodeToString(mac(key, fmt.Sprintf("%s%x", text, sha256.Sum256(data))))
		return previous
	}
}

func mac(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

// chunks replaces the signatures in an aws-chunked body. It changes no other byte, so the length stays.
type chunks struct {
	from *bufio.Reader
	sign signPart
	out  bytes.Buffer
	err  error
}

func newChunks(body io.Reader, sign signPart) *chunks {
	return &chunks{from: bufio.NewReader(body), sign: sign}
}

func (c *chunks) Read(p []byte) (int, error) {
	if c.out.Len() == 0 && c.err == nil {
		c.err = c.next()
	}
	if c.out.Len() == 0 || c.err != nil && !errors.Is(c.err, io.EOF) {
		return 0, c.err
	}
	return c.out.Read(p)
}

// next puts one chunk in out, and returns io.EOF with the last.
func (c *chunks) next() error {
	line, err := c.from.ReadSlice('\n')
	digits, signature, _ := strings.Cut(string(line), chunkMark)
	size, notSize := strconv.ParseUint(digits, 16, 63)
	switch {
	case err != nil || notSize != nil || len(signature) != hexBytes+2 || signature[hexBytes] != '\r':
		return errChunks
	case size > maxChunkBytes:
		return errChunkSize
	}
	c.out.Write(line)
	if size > 0 {
		_, err = io.CopyN(&c.out, c.from, int64(size)+2)
	}
	chunk := c.out.Bytes()
	if err != nil || !bytes.HasSuffix(chunk, []byte("\r\n")) {
		return errChunks
	}
	copy(chunk[len(digits)+len(chunkMark):], c.sign(chunk[len(line):][:size], false))
	if size == 0 {
		return c.finish()
	}
	return nil
}

// finish passes on what follows the last chunk. Clients differ in how they end its lines.
func (c *chunks) finish() error {
	rest, err := io.ReadAll(io.LimitReader(c.from, maxTrailerBytes))
	fields, signature, signed := bytes.Cut(rest, []byte(trailerMark))
	if err != nil || len(rest) == maxTrailerBytes || signed && len(signature) < hexBytes {
		return errChunks
	}
	if signed {
		var canonical []byte
		for field := range bytes.FieldsFuncSeq(fields, func(r rune) bool { return r == '\r' || r == '\n' }) {
			canonical = append(append(canonical, field...), '\n')
		}
		copy(signature, c.sign(canonical, true))
	}
	c.out.Write(rest)
	return io.EOF
}
