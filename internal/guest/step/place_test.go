package step

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile/bundle"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLoneFilesGoWhereDockerPutsThem(t *testing.T) {
	pack := func(files ...bundle.File) []byte {
		var packed bytes.Buffer
		check(t, bundle.Pack(&packed, nil, nil, files))
		return packed.Bytes()
	}
	plain := bundle.File{Name: "a", Content: "text"}
	compressed := func(open func(io.Writer) (io.WriteCloser, error)) []bundle.File {
		var out bytes.Buffer
		w, err := open(&out)
		check(t, err)
		_, err = w.Write(pack(bundle.File{Name: "../../in", Content: "text"}))
		check(t, err)
		check(t, w.Close())
		return []bundle.File{{Name: "archive", Content: out.String()}}
	}
	// Go has no writer of bzip2. This is a tar of one file, "in", that holds "text".
	bzipped, err := os.ReadFile("testdata/in.tar.bz2")
	check(t, err)
	for name, c := range map[string]struct {
		files   []bundle.File
		to      bundle.Destination
		at, err string
	}{
		"renamed":              {files: []bundle.File{plain}, to: bundle.Destination{Path: "new/b"}, at: "new/b"},
		"into a new directory": {files: []bundle.File{plain}, to: bundle.Destination{Path: "new", IsDir: true}, at: "new/a"},
		"into one that exists": {files: []bundle.File{plain}, at: "a"},
		"two with one name":    {files: []bundle.File{plain, plain}, to: bundle.Destination{Path: "b"}, err: "end the destination with a slash"},
		"added, and no tar":    {files: []bundle.File{plain}, to: bundle.Destination{Path: "b", Unpack: true}, at: "b"},
		"bzip2":                {files: []bundle.File{{Name: "archive", Content: string(bzipped)}}, to: bundle.Destination{Path: "b", Unpack: true}, at: "b/in"},
		"xz": {files: compressed(func(w io.Writer) (io.WriteCloser, error) { return xz.NewWriter(w) }),
			to: bundle.Destination{Path: "b", Unpack: true}, at: "b/in"},
		"zstd": {files: compressed(func(w io.Writer) (io.WriteCloser, error) { return zstd.NewWriter(w) }),
			to: bundle.Destination{Path: "b", Unpack: true}, at: "b/in"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			c.to.Path = filepath.Join(dir, c.to.Path)
			p := &placer{Destination: c.to, owner: &Owner{os.Getuid(), os.Getgid()}}
			err := p.place(bytes.NewReader(pack(c.files...)))
			if c.err != "" {
				if err == nil || !strings.Contains(err.Error(), c.err) {
					t.Errorf("got %v, want %q", err, c.err)
				}
				return
			}
			check(t, err)
			if got, err := os.ReadFile(filepath.Join(dir, c.at)); string(got) != "text" {
				t.Errorf("%s holds %q, %v", c.at, got, err)
			}
		})
	}
}
