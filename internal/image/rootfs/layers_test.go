package rootfs_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/imagetest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/rootfs"
)

var login = &rootfs.Credentials{Username: imagetest.Username, Password: imagetest.Password}

func layeredImage(t *testing.T) v1.Image {
	t.Helper()
	return imagetest.Image(t, "amd64", v1.Config{User: "app:staff", WorkingDir: "/work/here", Env: []string{"A=b=c", "EMPTY="}},
		imagetest.Tar(t,
			file("gone", 0o644, "1"), file("gone-dir/a", 0o644, "1"), file("again", 0o644, "1"),
			dir("opaque"), file("opaque/old", 0o644, "1"), file("opaque/sub/old", 0o644, "1"),
			dir("etc").WithXattr("user.old", "1"), file("etc/kept", 0o4711, "1").Owned(7, 8).WithXattr("user.a", "b"),
			file("was-file", 0o644, "1"), file("was-dir/a", 0o644, "1"),
			dir("usr/lib"), special(tar.TypeSymlink, "lib", "/usr/lib"), file("usr/lib/old", 0o644, "1"),
			file("twin", 0o644, "1"), special(tar.TypeLink, "twin2", "twin"),
		),
		imagetest.Tar(t,
			file(".wh.gone", 0, ""), file(".wh.gone-dir", 0, ""), file("never/.wh.there", 0, ""),
			file("again", 0o644, "2"), file(".wh.again", 0, ""),
			file("opaque/sub/new", 0o644, "2"), file("opaque/.wh..wh..opq", 0, ""), file("opaque/new", 0o644, "2"),
			dir("etc").Owned(1, 1), dir("was-file"), file("was-dir", 0o644, "2"),
			file("lib/new", 0o644, "2"), file("lib/.wh.old", 0, ""), file("twin", 0o644, "2"),
		),
	)
}

func tarOf(t *testing.T, dir, name string) []byte {
	t.Helper()
	return pipe(t, nil, "tar", "-c", "-C", dir, name)
}

func pull(t *testing.T, reference string, auth *rootfs.Credentials) (*rootfs.Tree, error) {
	t.Helper()
	remote, err := rootfs.Resolve(t.Context(), reference, auth, new(net.Dialer).DialContext)
	if err != nil {
		return nil, err
	}
	tree, err := remote.Unpack(t.Context(), options(t))
	if err == nil {
		t.Cleanup(func() { check(t, tree.Remove()) })
	}
	return tree, err
}

func TestWhiteoutsHideOnlyLowerLayers(t *testing.T) {
	d := diskFrom(t, imagetest.Saved(t, layeredImage(t)))
	want := strings.Fields(`/again /etc /etc/kept /lib /opaque /opaque/new /opaque/sub /opaque/sub/new
		/twin /twin2 /usr /usr/lib /usr/lib/new /was-dir /was-file /work /work/here`)
	if got := slices.Sorted(slices.Values(d.paths(""))); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	for path, want := range map[string]string{"/again": "2", "/was-dir": "2", "/twin": "2", "/twin2": "1"} {
		if got := d.ask("cat", path); got != want {
			t.Errorf("%s is from layer %q, not %s", path, got, want)
		}
	}
	d.want("/was-file", "directory")
	d.want("/opaque", `mtime: .* 2020`)
	d.want("/etc", `User: +1 `)
	if strings.Contains(d.ask("stat", "/etc"), "user.old") {
		t.Error("/etc kept a lower layer's attribute")
	}
}

func TestRegistryLayoutAndSavedImageGiveOneFilesystem(t *testing.T) {
	image := layeredImage(t)
	arm := imagetest.Image(t, "arm64", v1.Config{}, imagetest.Tar(t, file("arm", 0o644, "")))
	pulled, err := pull(t, imagetest.StartRegistry(t).Push(t, "app:1", imagetest.Index(t, arm, image)), login)
	check(t, err)
	config := rootfs.Config{User: "app:staff", Dir: "/work/here", Env: map[string]string{"A": "b=c", "EMPTY": ""}}
	want := format(t, pulled).describe()
	if !reflect.DeepEqual(pulled.Config, config) || !strings.Contains(want, `user.a (1) = "b"`) {
		t.Fatalf("the pulled image has %+v, and\n%s", pulled.Config, want)
	}
	layout := imagetest.Layout(t, arm, image)
	for name, archive := range map[string][]byte{
		"layout":               tarOf(t, layout, "."),
		"layout in its folder": tarOf(t, filepath.Dir(layout), filepath.Base(layout)),
		"saved":                imagetest.Saved(t, image),
		"saved and compressed": pipe(t, imagetest.Saved(t, image), "gzip"),
	} {
		tree, err := unpack(t, archive)
		check(t, err)
		if got := format(t, tree).describe(); got != want || !reflect.DeepEqual(tree.Config, config) {
			t.Errorf("%s has %+v, and\n%s\nwhere the registry gave\n%s", name, tree.Config, got, want)
		}
	}
}

func TestImageForAnotherArchitectureIsRefused(t *testing.T) {
	arm := imagetest.Image(t, "arm64", v1.Config{}, imagetest.Tar(t, file("a", 0o644, "")))
	refused(t, imagetest.Saved(t, arm), "linux/arm64", "--platform linux/amd64")
	refused(t, tarOf(t, imagetest.Layout(t, arm), "."), "linux/arm64")
	registry := imagetest.StartRegistry(t)
	for _, reference := range []string{registry.Push(t, "app:one", arm), registry.Push(t, "app:many", imagetest.Index(t, arm))} {
		_, err := pull(t, reference, login)
		wantError(t, err, "linux/arm64")
	}
}

func TestLayoutWithTwoImagesIsRefused(t *testing.T) {
	other := imagetest.Image(t, "amd64", v1.Config{}, imagetest.Tar(t, file("a", 0o644, "")))
	refused(t, tarOf(t, imagetest.Layout(t, layeredImage(t), other), "."), "more than one image")
}

func TestLayerIsReadOnlyFromTheArchiveAndChecked(t *testing.T) {
	content := imagetest.Tar(t, file("a", 0o644, "right"))
	image := imagetest.Image(t, "amd64", v1.Config{}, content)
	config, err := image.RawConfigFile()
	check(t, err)
	saved := func(layer ...imagetest.Entry) []byte {
		return imagetest.Tar(t, append(layer, file("manifest.json", 0o644, `[{"Config":"c","Layers":["l"]}]`), file("c", 0o644, string(config)))...)
	}
	// Docker links a layer that comes twice.
	diskFrom(t, saved(file("first", 0o644, string(content)), special(tar.TypeSymlink, "l", "first"))).want("/a", "Size: 5")

	outside := filepath.Join(t.TempDir(), "layer")
	check(t, os.WriteFile(outside, content, 0o600))
	refused(t, saved(special(tar.TypeSymlink, "l", outside)), `lacks the file "l"`)
	refused(t, saved(special(tar.TypeFifo, "l", "")), `lacks the file "l"`)
	refused(t, saved(file("l", 0o644, string(bytes.Replace(content, []byte("right"), []byte("wrong"), 1)))), "layer 1 of 1", "damaged")
}

func TestWhiteoutsStayInTheImage(t *testing.T) {
	outside := t.TempDir()
	victim := filepath.Join(outside, "victim")
	check(t, os.WriteFile(victim, nil, 0o600))
	saved := func(whiteout string) []byte {
		return imagetest.Saved(t, imagetest.Image(t, "amd64", v1.Config{},
			imagetest.Tar(t, file("a", 0o644, ""), special(tar.TypeSymlink, "l", outside)), imagetest.Tar(t, file(whiteout, 0, ""))))
	}
	refused(t, saved(".wh..."), "names no file")
	for _, whiteout := range []string{"l/.wh.victim", "l/.wh..wh..opq", ".wh.l"} {
		_, err := unpack(t, saved(whiteout))
		check(t, err)
		_, err = os.Stat(victim)
		check(t, err)
	}
}

func TestTagIsResolvedOnce(t *testing.T) {
	registry := imagetest.StartRegistry(t)
	first := imagetest.Image(t, "amd64", v1.Config{}, imagetest.Tar(t, file("first", 0o644, "")))
	remote, err := rootfs.Resolve(t.Context(), registry.Push(t, "app:latest", first), login, new(net.Dialer).DialContext)
	check(t, err)
	registry.Push(t, "app:latest", layeredImage(t))
	o := options(t)
	var done, total int64
	o.Progress = func(d, t int64) { done, total = d, t }
	tree, err := remote.Unpack(t.Context(), o)
	check(t, err)
	format(t, tree).want("/first", "regular")
	check(t, tree.Remove())
	if digest, _ := first.Digest(); remote.Digest != digest.String() || done != total || total == 0 {
		t.Errorf("the digest is %s, want %s; progress ended at %d of %d", remote.Digest, digest, done, total)
	}
}

func TestRegistryRefusalsSayWhatToDo(t *testing.T) {
	registry := imagetest.StartRegistry(t)
	reference := registry.Push(t, "app:1", layeredImage(t))
	_, err := pull(t, reference, nil)
	wantError(t, err, "wants credentials", "docker login "+registry.Host)
	_, err = pull(t, reference, &rootfs.Credentials{Username: "someone", Password: "hunter2"})
	wantError(t, err, "refused the credentials")
	if err != nil && strings.Contains(err.Error(), "hunter2") {
		t.Errorf("the error holds the password: %v", err)
	}
	_, err = pull(t, registry.Host+"/app:2", login)
	wantError(t, err, "does not have it")

	closed := errors.New("closed to pulls")
	_, err = rootfs.Resolve(t.Context(), reference, login, func(context.Context, string, string) (net.Conn, error) { return nil, closed })
	if !errors.Is(err, closed) {
		t.Errorf("a pull got past its dialer: %v", err)
	}
}
