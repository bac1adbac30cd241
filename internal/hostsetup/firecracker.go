package hostsetup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"path/filepath"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/asset"
)

// FirecrackerVersion is the release that Setup downloads.
const FirecrackerVersion = "1.16.1"

var pinnedFirecracker = release{
	url: "https://github.com/firecracker-microvm/firecracker/releases/download/v" +
		FirecrackerVersion + "/firecracker-v" + FirecrackerVersion + "-x86_64.tgz",
	sha256: "382a02a869e4d6d5cb14c40577f9545e8458021ea8b0b2d3fc10ec14d9c242e6",
}

const (
	maxArchive      = 256 << 20
	downloadTimeout = 10 * time.Minute
)

// releasePrograms are the files kept from a release.
var releasePrograms = []string{"firecracker", "jailer"}

// release is an archive of Firecracker's programs.
type release struct{ url, sha256 string }

// fetch puts releasePrograms in dir, unless they are there.
func (r release) fetch(ctx context.Context, dir string, out io.Writer) error {
	good := func() bool { return lacking(dir) == "" }
	err := asset.Ensure(ctx, dir, good, func(dest, _ string) error {
		fmt.Fprintf(out, "Downloading Firecracker %s and its jailer into %s\n", FirecrackerVersion, dir)
		archive, err := r.download(ctx)
		if err != nil {
			return err
		}
		return unpackRelease(archive, dest)
	})
	if err != nil {
		return fmt.Errorf("fetch Firecracker %s: %w: try again, or put your own copy on the PATH", FirecrackerVersion, err)
	}
	return nil
}

// download returns the archive once it has matched its digest.
func (r release) download(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
	if err != nil {
		return nil, err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", r.url, resp.Status)
	}
	archive, err := io.ReadAll(io.LimitReader(resp.Body, maxArchive))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", r.url, err)
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(archive)); got != r.sha256 {
		return nil, fmt.Errorf("%s has the SHA-256 %s, not %s", r.url, got, r.sha256)
	}
	return archive, nil
}

func unpackRelease(archive []byte, dest string) error {
	plain, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return err
	}
	files := tar.NewReader(plain)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		for _, name := range releasePrograms {
			if path.Base(header.Name) != name+"-v"+FirecrackerVersion+"-x86_64" {
				continue
			}
			program, err := io.ReadAll(files)
			if err != nil {
				return err
			}
			if err := asset.WriteFile(filepath.Join(dest, name), program, 0o755); err != nil {
				return err
			}
		}
	}
	if name := lacking(dest); name != "" {
		return fmt.Errorf("the archive holds no %s", name)
	}
	return nil
}

// lacking returns one of releasePrograms that is not in dir, or "".
func lacking(dir string) string {
	for _, name := range releasePrograms {
		if _, ok := findProgram(filepath.Join(dir, name)); !ok {
			return name
		}
	}
	return ""
}
