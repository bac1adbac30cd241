package step

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// headSize has room for bzip2's first block, of which nothing can be read until all is.
const headSize = 1 << 20

// openTar returns the tar that content is, or holds in compressed form. If it is
// neither, it returns content as it was.
func openTar(content io.Reader) (_ io.Reader, isTar bool, _ error) {
	whole := bufio.NewReaderSize(content, headSize)
	head, _ := whole.Peek(headSize) // a file may be shorter, and the next read repeats any other error
	// A plain tar is tried first, since a file's name may look like any magic.
	for _, open := range []opener{plain, decompressor(head)} {
		start, err := open(bytes.NewReader(head))
		if err == nil {
			_, err = tar.NewReader(start).Next()
		}
		if err == nil {
			archive, err := open(whole)
			return archive, true, err
		}
	}
	return whole, false, nil
}

type opener func(io.Reader) (io.Reader, error)

func plain(r io.Reader) (io.Reader, error) { return r, nil }

func decompressor(head []byte) opener {
	switch starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }; {
	case starts("\x1f\x8b"):
		return func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }
	case starts("BZh"):
		return func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }
	case starts("\xfd7zXZ\x00"):
		return func(r io.Reader) (io.Reader, error) { return xz.NewReader(r) }
	case starts("\x28\xb5\x2f\xfd"):
		return func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) }
	}
	return plain
}
