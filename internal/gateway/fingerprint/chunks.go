package fingerprint

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"strconv"
)

var lineEnd = []byte("\r\n")

// WithoutChunks returns the body as it should be compared if it is in AWS's
// aws-chunked framing: without the signatures, which cover the time of sending,
// or the checksum that follows. If it is not, it is compared as b is. Plain is the same for both.
func (b *Body) WithoutChunks() *Body {
	compared := *b
	if b.Large() {
		compared.mayHaveChunks = true
		return &compared
	}
	content := sha256.New()
	if !unchunk(content, bytes.NewReader(b.data), len(b.data)) {
		return b
	}
	compared.shape, compared.content = chunked, content.Sum(nil)
	return &compared
}

// unchunk copies what the chunks carry, and reports whether it came to the last.
func unchunk(to io.Writer, body io.Reader, maxLineBytes int) bool {
	from, buffer := bufio.NewReader(body), make([]byte, 32<<10)
	for {
		line, whole := readLine(from, maxLineBytes)
		digits, _, _ := bytes.Cut(line, []byte(";"))
		size, err := strconv.ParseUint(string(digits), 16, 63)
		if !whole || err != nil {
			return false
		}
		if size == 0 {
			return true
		}
		_, err = io.CopyBuffer(to, io.LimitReader(from, int64(size)), buffer)
		rest, whole := readLine(from, maxLineBytes)
		if err != nil || !whole || len(rest) > 0 {
			return false
		}
	}
}

// readLine takes only CRLF for the end of a line.
func readLine(from *bufio.Reader, maxBytes int) (line []byte, whole bool) {
	for len(line) <= maxBytes && !whole {
		more, err := from.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, false
		}
		line, whole = bytes.CutSuffix(append(line, more...), lineEnd)
	}
	return line, whole
}
