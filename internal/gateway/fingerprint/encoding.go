package fingerprint

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"

	"github.com/klauspost/compress/zstd"
)

// maxDecodedBytes bounds what a compressed body may grow to in memory. A larger one is
// compared as it was sent.
const maxDecodedBytes = 32 << 20

var unzstd, _ = zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxDecodedBytes)) // the option is valid

// decoder returns nil unless the encoding is one that is undone, and sent begins as it should.
func decoder(encoding string, sent io.Reader) io.Reader {
	var (
		r   io.Reader
		err error
	)
	switch encoding {
	case "gzip", "x-gzip":
		r, err = gzip.NewReader(sent)
	case "deflate":
		r, err = zlib.NewReader(sent)
	}
	if err != nil {
		return nil
	}
	return r
}

func (b *Body) decode(sent []byte) {
	b.data = sent
	r := decoder(b.encoding, bytes.NewReader(sent))
	if r == nil {
		return
	}
	plain, err := io.ReadAll(io.LimitReader(r, maxDecodedBytes+1))
	if err == nil && len(plain) <= maxDecodedBytes {
		b.data, b.encoding = plain, ""
	}
}
