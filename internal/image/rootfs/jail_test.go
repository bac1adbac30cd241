package rootfs_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/imagetest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/rootfs"
)

// rootOver returns the root of a process that has the one tree in staging as its /image.
func rootOver(t *testing.T, staging string) string {
	trees, _ := filepath.Glob(staging + "/*/files")
	images, _ := filepath.Glob("/proc/[0-9]*/root/image")
	for _, image := range images {
		theirs, err := os.Stat(image)
		if err == nil && slices.ContainsFunc(trees, func(tree string) bool {
			ours, err := os.Stat(tree)
			return err == nil && os.SameFile(ours, theirs)
		}) {
			return filepath.Dir(image)
		}
	}
	t.Error("no jailed process is unpacking the image")
	return "/"
}

func TestArchiveIsUnpackedByAProcessThatCannotSeeTheHost(t *testing.T) {
	o, stop := options(t), errors.New("seen enough")
	rest, writer := io.Pipe()
	o.Progress = func(int64, int64) {
		if writer == nil {
			return
		}
		if _, err := os.Stat(rootOver(t, o.Staging) + o.Staging); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("looking for the host's files gave %v", err)
		}
		writer.CloseWithError(stop)
		writer = nil
	}
	start := io.LimitReader(generated(t, diskBytes, 'x'), 4096)
	if _, err := rootfs.FromArchive(t.Context(), io.MultiReader(start, rest), 0, o); !errors.Is(err, stop) {
		t.Errorf("got %v", err)
	}
}

func TestFailingSourceIsNotTakenForATruncatedArchive(t *testing.T) {
	broken := errors.New("the store is down")
	source := io.MultiReader(io.LimitReader(generated(t, diskBytes, 'x'), 1<<20), iotest.ErrReader(broken))
	if _, err := rootfs.FromArchive(t.Context(), source, 0, options(t)); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestJailKeepsAttributesThatNeedPrivileges(t *testing.T) {
	diskFrom(t, imagetest.Tar(t, file("a", 0o644, "").WithXattr("trusted.note", "kept"))).want("/a", `trusted.note \(4\) = "kept"`)
}

func TestUnpackingLeavesTheReserveOfItsFileSystem(t *testing.T) {
	o := rootfs.Options{Staging: t.TempDir(), DiskBytes: diskBytes}
	check(t, unix.Mount("tmpfs", o.Staging, "tmpfs", unix.MS_NODEV|unix.MS_NOEXEC, "size=16m"))
	t.Cleanup(func() { check(t, unix.Unmount(o.Staging, unix.MNT_DETACH)) })
	archive := imagetest.Tar(t, file("big", 0o644, noise(31<<19)))
	_, err := rootfs.FromArchive(t.Context(), bytes.NewReader(archive), 0, o)
	wantError(t, err, "no space left", "needs room for the unpacked image in "+o.Staging)
}
