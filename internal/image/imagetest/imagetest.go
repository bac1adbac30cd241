// Package imagetest makes container images for tests, and serves them.
package imagetest

import (
	"archive/tar"
	"bytes"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Modified is the time of every entry that File, Dir and the others make.
var Modified = time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)

// Entry is one member of a tar.
type Entry struct {
	tar.Header
	Content string
}

// File is a regular file that belongs to root.
func File(name string, mode int64, content string) Entry {
	return Entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content)), ModTime: Modified}, content}
}

// Special is an entry with no content, such as a link to target.
func Special(kind byte, name, target string) Entry {
	return Entry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target, Mode: 0o755, ModTime: Modified}}
}

// Dir is a directory with the mode 0755.
func Dir(name string) Entry { return Special(tar.TypeDir, name+"/", "") }

// Owned returns e with another owner.
func (e Entry) Owned(uid, gid int) Entry {
	e.Uid, e.Gid = uid, gid
	return e
}

// WithXattr returns e with one extended attribute.
func (e Entry) WithXattr(name, value string) Entry {
	e.PAXRecords = map[string]string{"SCHILY.xattr." + name: value}
	return e
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Tar returns the entries as an uncompressed tar.
func Tar(t testing.TB, entries ...Entry) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, e := range entries {
		check(t, w.WriteHeader(&e.Header))
		_, err := io.WriteString(w, e.Content)
		check(t, err)
	}
	check(t, w.Close())
	return archive.Bytes()
}

// Image returns a Linux image of the layers, which are tars.
func Image(t testing.TB, architecture string, config v1.Config, layers ...[]byte) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: architecture, Config: config, RootFS: v1.RootFS{Type: "layers"}})
	check(t, err)
	for _, content := range layers {
		layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil })
		check(t, err)
		image, err = mutate.AppendLayers(image, layer)
		check(t, err)
	}
	return image
}

// Index returns an image for several platforms.
func Index(t testing.TB, images ...v1.Image) v1.ImageIndex {
	t.Helper()
	var index v1.ImageIndex = empty.Index
	for _, image := range images {
		config, err := image.ConfigFile()
		check(t, err)
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index
}

// Layout writes the images as an OCI layout, and returns its directory.
func Layout(t testing.TB, images ...v1.Image) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "an image")
	written, err := layout.Write(dir, empty.Index)
	check(t, err)
	check(t, written.AppendIndex(Index(t, images...)))
	return dir
}

// Saved returns the image as `docker save` writes it.
func Saved(t testing.TB, image v1.Image) []byte {
	t.Helper()
	var archive bytes.Buffer
	check(t, tarball.Write(name.MustParseReference("registry.test/saved:1"), image, &archive))
	return archive.Bytes()
}

// The credentials that a Registry wants.
const (
	Username = "builder"
	Password = "correct-horse-battery"
)

// Registry is a private registry on loopback.
type Registry struct {
	// Host has the port too.
	Host string
}

// StartRegistry runs a registry until the test ends.
func StartRegistry(t testing.TB) Registry {
	t.Helper()
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != Username || password != Password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "wrong password: "+password, http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return Registry{Host: server.Listener.Addr().String()}
}

// Push stores an image or an index under a name such as "app:1", and returns its whole reference.
func (r Registry) Push(t testing.TB, tag string, image remote.Taggable) string {
	t.Helper()
	ref, err := name.ParseReference(r.Host + "/" + tag)
	check(t, err)
	check(t, remote.Push(ref, image, remote.WithAuth(&authn.Basic{Username: Username, Password: Password})))
	return ref.String()
}
