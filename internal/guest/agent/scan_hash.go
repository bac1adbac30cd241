package agent

import (
	"context"
	"crypto/sha256"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

func hashFiles(ctx context.Context, paths [][]byte) (scan guest.Scan, _ error) {
	buffer := make([]byte, 128<<10)
	for _, path := range paths {
		sum, err := hashFile(ctx, string(path), buffer)
		if err := unlessGone(string(path), err); err != nil {
			return scan, err
		}
		scan.Sums = append(scan.Sums, sum)
	}
	return scan, nil
}

func hashFile(ctx context.Context, path string, buffer []byte) ([]byte, error) {
	// It may have become a pipe since it was listed.
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	sum := sha256.New()
	if _, err := io.CopyBuffer(sum, io.LimitReader(file, info.Size()), buffer); err != nil {
		return nil, err
	}
	return sum.Sum(nil), nil
}
