package rootfs

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxWindow bounds the memory that a stream can ask its decompressor for. It
// covers every preset of zstd and xz.
const maxWindow = 128 * mib

// decompress returns the tar that r is, or holds in compressed form.
func decompress(r io.Reader) (io.ReadCloser, error) {
	const tarMagicAt = 257
	source := bufio.NewReaderSize(r, 256<<10)
	head, err := source.Peek(tarMagicAt + len("ustar"))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
	switch {
	case err == nil && string(head[tarMagicAt:]) == "ustar": // a file's name may look like any magic
	case starts("\x1f\x8b"):
		return gzip.NewReader(source)
	case starts("BZh"):
		return io.NopCloser(bzip2.NewReader(source)), nil
	case starts("\xfd7zXZ\x00"):
		return startXZ(source)
	case starts("\x28\xb5\x2f\xfd"), starts("\x50\x2a\x4d\x18"): // the second is pzstd's
		decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(source), nil
}

// xzStream is the output of the xz program. The Go library is many times
// slower, and allocates whatever dictionary a stream asks for.
type xzStream struct {
	output io.ReadCloser
	wait   func() error
}

func startXZ(source io.Reader) (io.ReadCloser, error) {
	var complaint strings.Builder
	cmd := exec.Command("xz", "--decompress", "--stdout", "--memlimit-decompress="+strconv.Itoa(maxWindow))
	cmd.Stdin, cmd.Stderr, cmd.Env = source, &complaint, append(cmd.Environ(), "LC_ALL=C")
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("it is compressed with xz (%w): install the package xz-utils on the host", err)
	}
	return &xzStream{output, sync.OnceValue(func() error {
		err := cmd.Wait()
		switch said := strings.TrimSpace(complaint.String()); {
		case err == nil:
			return io.EOF
		case strings.Contains(said, "Unexpected end of input"):
			return io.ErrUnexpectedEOF
		default:
			return fmt.Errorf("%w: %s", err, said)
		}
	})}, nil
}

func (x *xzStream) Read(p []byte) (int, error) {
	n, err := x.output.Read(p)
	if err != nil {
		err = x.wait()
	}
	return n, err
}

func (x *xzStream) Close() error {
	x.output.Close()
	_ = x.wait() // Read has reported it, if it matters
	return nil
}
