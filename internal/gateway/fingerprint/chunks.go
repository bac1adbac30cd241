package fingerprint

import (
	"bytes"
	"crypto/sha256"
	"strconv"
)

var lineEnd = []byte("\r\n")

// WithoutChunks returns the body as it should be compared if it is in AWS's
// aws-chunked framing: without the signatures, which cover the time of sending,
// or the checksum that follows. If it is not, it returns b. Plain is the same for both.
func (b *Body) WithoutChunks() *Body {
	content := sha256.New()
	for rest := b.data; ; {
		line, after, whole := bytes.Cut(rest, lineEnd)
		digits, _, _ := bytes.Cut(line, []byte(";"))
		size, err := strconv.ParseUint(string(digits), 16, 31)
		if !whole || err != nil || size > uint64(len(after)) {
			return b
		}
		if size == 0 {
			compared := *b
			compared.shape, compared.content = chunked, content.Sum(nil)
			return &compared
		}
		content.Write(after[:size])
		rest, whole = bytes.CutPrefix(after[size:], lineEnd)
		if !whole {
			return b
		}
	}
}
