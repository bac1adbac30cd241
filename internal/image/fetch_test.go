package image_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

// bzImage wraps a payload as the x86 boot protocol describes.
func bzImage(payload []byte) []byte {
	const setupSectors, offset = 3, 100
	file := make([]byte, (setupSectors+1)*512+offset)
	file[0x1f1] = setupSectors
	copy(file[0x202:], "HdrS")
	binary.LittleEndian.PutUint32(file[0x248:], offset)
	binary.LittleEndian.PutUint32(file[0x24c:], uint32(len(payload)))
	return append(append(file, payload...), "the decompressor"...)
}

// repository is a directory of packages that the real apt uses as its only
// source. apt starts with no package lists, as on a fresh machine.
type repository struct {
	t     *testing.T
	dir   string
	index []byte
}

func newRepository(t *testing.T) *repository {
	r, root := &repository{t: t, dir: t.TempDir()}, t.TempDir()
	write(t, r.dir+"/Packages", nil)
	write(t, root+"/etc/apt/sources.list", fmt.Appendf(nil, "deb [trusted=yes] copy:%s ./\n", r.dir))
	write(t, root+"/var/lib/dpkg/status", nil)
	write(t, root+"/var/cache/apt/archives/partial/.keep", nil)
	t.Setenv("APT_CONFIG", write(t, root+"/apt.conf", fmt.Appendf(nil, "Dir %q;\nDir::State::status %q;\n", root, root+"/var/lib/dpkg/status")))
	return r
}

func (r *repository) add(name, depends string, fill func(root string)) {
	root, deb := r.t.TempDir(), filepath.Join(r.dir, name+".deb")
	control := fmt.Sprintf("Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: test\nDescription: test\nDepends: %s\n", name, depends)
	write(r.t, root+"/DEBIAN/control", []byte(control))
	if fill != nil {
		fill(root)
	}
	run(r.t, nil, "dpkg-deb", "-Znone", "--nocheck", "--build", root, deb)
	data := read(r.t, deb)
	r.index = fmt.Appendf(r.index, "%sFilename: ./%s.deb\nSize: %d\nSHA256: %x\n\n", control, name, len(data), sha256.Sum256(data))
	write(r.t, r.dir+"/Packages", r.index)
}

// offerDebian has one package with everything, as Debian does.
func offerDebian(t *testing.T, vmlinuz []byte) {
	r := newRepository(t)
	r.add("linux-image-cloud-amd64", "linux-image-6.12.1-cloud-amd64 (= 1)", nil)
	r.add("linux-image-6.12.1-cloud-amd64", "kmod, linux-base (>= 4.3~), initramfs-tools (>= 0.120) | linux-initramfs-tool", func(root string) {
		write(t, root+"/boot/vmlinuz-6.12.1", vmlinuz)
		writeModules(t, root+"/usr/lib/modules/6.12.1")
	})
}

// kernelIn returns a small ELF file and a bzImage of it.
func kernelIn(t *testing.T, format string) (plain, vmlinuz []byte) {
	plain = fakeModule(t, "")
	payload := compress(t, format, plain)
	if format != "gz" {
		payload = binary.LittleEndian.AppendUint32(payload, uint32(len(plain)))
	}
	return plain, bzImage(payload)
}

func wantKernel(t *testing.T, dir string, plain, vmlinuz []byte) {
	t.Helper()
	k := image.KernelIn(dir)
	check(t, k.Check())
	if !bytes.Equal(read(t, k.Path), plain) || !bytes.Equal(read(t, image.BzImageIn(dir)), vmlinuz) {
		t.Error("the kernel is not the one in the package")
	}
	read(t, k.Modules+"/kernel/unwanted.ko")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("%s holds %v, want only the kernel", dir, entries)
	}
}

func TestFetchKernelFollowsUbuntusSplitPackages(t *testing.T) {
	plain, vmlinuz := kernelIn(t, "gz")
	r := newRepository(t)
	r.add("linux-image-generic", "linux-image-6.8.0-generic, linux-modules-extra-6.8.0-generic, linux-firmware", nil)
	r.add("linux-image-6.8.0-generic", "kmod, linux-base (>= 4.5), linux-modules-6.8.0-generic", func(root string) {
		write(t, root+"/boot/vmlinuz-6.8.0-generic", vmlinuz)
	})
	r.add("linux-modules-6.8.0-generic", "linux-image-6.8.0-generic | linux-image-unsigned-6.8.0-generic", func(root string) {
		writeModules(t, root+"/lib/modules/6.8.0-generic")
	})
	dir := filepath.Join(t.TempDir(), "new [é] assets")
	check(t, image.FetchKernel(t.Context(), dir, io.Discard))
	wantKernel(t, dir, plain, vmlinuz)
}

func TestFetchKernelDownloadsOnceAndRepairs(t *testing.T) {
	plain, vmlinuz := kernelIn(t, "zst")
	offerDebian(t, vmlinuz)
	dir := t.TempDir()
	downloads := func() (n int) {
		var said [3]strings.Builder
		var callers sync.WaitGroup
		for i := range said {
			callers.Go(func() {
				if err := image.FetchKernel(t.Context(), dir, &said[i]); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		wantKernel(t, dir, plain, vmlinuz)
		for i := range said {
			n += min(1, said[i].Len())
		}
		return n
	}
	if n := downloads(); n != 1 {
		t.Errorf("%d of the first callers downloaded, want 1", n)
	}
	if n := downloads(); n != 0 {
		t.Errorf("%d callers downloaded a kernel that was there", n)
	}
	check(t, os.Truncate(image.KernelIn(dir).Path, 100))
	if n := downloads(); n != 1 {
		t.Errorf("%d callers replaced a damaged kernel, want 1", n)
	}
}

func TestFailedFetchLeavesNothing(t *testing.T) {
	_, vmlinuz := kernelIn(t, "zst")
	for want, offer := range map[string]func(){
		"apt offers none of": func() { newRepository(t) },
		"it is truncated":    func() { offerDebian(t, vmlinuz[:len(vmlinuz)-40]) },
		"not a bzImage":      func() { offerDebian(t, []byte("text")) },
	} {
		offer()
		dir := t.TempDir()
		wantError(t, image.FetchKernel(t.Context(), dir, io.Discard), dir, want)
		if entries, _ := os.ReadDir(dir); len(entries) != 0 {
			t.Errorf("%s: left %v", want, entries)
		}
	}
}
