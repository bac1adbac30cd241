package image

import (
	"bytes"
	"compress/gzip"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os/exec"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

const (
	gzipMagic = "\x1f\x8b"
	lz4Magic  = "\x02\x21\x4c\x18"
	xzMagic   = "\xfd7zXZ\x00"
	zstdMagic = "\x28\xb5\x2f\xfd"
)

func hasMagic(data []byte, magic string) bool { return bytes.HasPrefix(data, []byte(magic)) }

// decompress returns the ELF file that data is, or holds in compressed form.
func decompress(data []byte) ([]byte, error) {
	var r io.Reader
	var err error
	switch {
	case hasMagic(data, elf.ELFMAG):
		return data, nil
	case hasMagic(data, gzipMagic):
		r, err = gzip.NewReader(bytes.NewReader(data))
	case hasMagic(data, xzMagic):
		r, err = xz.NewReader(bytes.NewReader(data))
	case hasMagic(data, zstdMagic):
		d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer d.Close()
		return d.DecodeAll(data, nil)
	default:
		err = errors.New("neither ELF nor a known kind of compression")
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

// Offsets in a bzImage, from the x86 boot protocol, version 2.08 and later.
const (
	bzSetupSectors  = 0x1f1
	bzMagic         = 0x202
	bzPayloadOffset = 0x248
	bzPayloadLength = 0x24c
	bzHeaderEnd     = 0x250
)

// extractELF returns the kernel that a bzImage would unpack at boot.
func extractELF(ctx context.Context, bz []byte) ([]byte, error) {
	if len(bz) < bzHeaderEnd || !hasMagic(bz[bzMagic:], "HdrS") {
		return nil, errors.New("it is not a bzImage")
	}
	start := (int(bz[bzSetupSectors])+1)*512 + int(binary.LittleEndian.Uint32(bz[bzPayloadOffset:]))
	end := start + int(binary.LittleEndian.Uint32(bz[bzPayloadLength:]))
	if end > len(bz) || end-start < 4 {
		return nil, errors.New("it is truncated")
	}
	payload := bz[start:end]
	// Every payload ends in its unpacked size, but only gzip's format includes that.
	if !hasMagic(payload, gzipMagic) {
		payload = payload[:len(payload)-4]
	}
	switch {
	case hasMagic(payload, xzMagic):
		// Unlike modules, kernels use the x86 branch filter, which the library lacks.
		return decompressWith(ctx, "xz", "xz-utils", payload)
	case hasMagic(payload, lz4Magic):
		return decompressWith(ctx, "lz4", "lz4", payload)
	}
	return decompress(payload)
}

func decompressWith(ctx context.Context, program, pkg string, data []byte) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, "-dc")
	cmd.Stdin = bytes.NewReader(data)
	out, err := output(cmd)
	if errors.Is(err, exec.ErrNotFound) {
		return nil, fmt.Errorf("unpacking it needs %s: install the package %s", program, pkg)
	}
	return out, err
}
