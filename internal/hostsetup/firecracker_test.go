package hostsetup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

// serveRelease offers, on loopback, an archive laid out like the real ones.
// Each file holds its own name.
func serveRelease(t *testing.T, programs ...string) (release, *httptest.Server) {
	files := fstest.MapFS{}
	for _, name := range programs {
		path := fmt.Sprintf("release-v%[2]s-x86_64/%[1]s-v%[2]s-x86_64", name, FirecrackerVersion)
		files[path] = &fstest.MapFile{Data: []byte(name)}
		files[path+".debug"] = &fstest.MapFile{Data: []byte("symbols")}
	}
	var archive bytes.Buffer
	zip := gzip.NewWriter(&archive)
	w := tar.NewWriter(zip)
	if err := errors.Join(w.AddFS(files), w.Close(), zip.Close()); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{"fc.tgz": {Data: archive.Bytes()}}))
	t.Cleanup(server.Close)
	return release{server.URL + "/fc.tgz", fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))}, server
}

func TestFirecrackerIsDownloadedOnceWithItsJailer(t *testing.T) {
	r, server := serveRelease(t, "firecracker", "jailer", "seccompiler-bin")
	tools := Tools{Assets: t.TempDir()}
	for range 2 {
		if err := r.fetch(t.Context(), tools.firecrackerDir(), io.Discard); err != nil {
			t.Fatal(err)
		}
		server.Close()
	}
	path, err := tools.FindFirecracker()
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range releasePrograms {
		if got, err := os.ReadFile(filepath.Join(filepath.Dir(path), name)); string(got) != name {
			t.Errorf("%s holds %.20q, %v", name, got, err)
		}
	}
}

func TestBadFirecrackerDownloadLeavesNothing(t *testing.T) {
	good, _ := serveRelease(t, "firecracker", "jailer")
	incomplete, _ := serveRelease(t, "firecracker")
	for want, r := range map[string]release{
		"has the SHA-256 " + good.sha256: {good.url, pinnedFirecracker.sha256},
		"404":                            {good.url + ".gone", good.sha256},
		"holds no jailer":                incomplete,
	} {
		tools := Tools{Assets: t.TempDir()}
		if err := r.fetch(t.Context(), tools.firecrackerDir(), io.Discard); !says(err, want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
		if entries, _ := os.ReadDir(tools.Assets); len(entries) != 0 {
			t.Errorf("%s: left %v", want, entries)
		}
	}
}
