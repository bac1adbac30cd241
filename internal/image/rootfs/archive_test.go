package rootfs_test

import (
	"archive/tar"
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/imagetest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/rootfs"
)

// netRaw is the file capability cap_net_raw=ep.
const netRaw = "\x01\x00\x00\x02\x00\x20\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestArchiveKeepsWhatAFilesystemHolds(t *testing.T) {
	device := special(tar.TypeChar, "dev/odd", "")
	device.Devmajor, device.Devminor = 240, 7
	shared := dir("srv").Owned(5, 6).WithXattr("user.kind", "folder")
	shared.Mode = 0o3775
	d := diskFrom(t, imagetest.Tar(t,
		dir("."), shared, device,
		file("./srv/héllo wörld", 0o640, "text").Owned(100000, 70000).WithXattr("user.note", "kept"),
		file("srv/implied/empty", 0, "").WithXattr("com.apple.provenance", "x"),
		file("/bin/su", 0o6755, "su").Owned(1, 2).WithXattr("security.capability", netRaw),
		special(tar.TypeLink, "bin/sudo", "./bin/su"),
		special(tar.TypeSymlink, "bin/sh", "/nowhere").Owned(3, 4),
		special(tar.TypeFifo, "run/pipe", ""),
		file("srv/.wh.plain", 0o644, ""),
	))
	const modified = `mtime: .*Feb  3 04:05:06 2020`
	d.want("/srv", `directory +Mode: +03775`, `User: +5 +Group: +6`, modified, `user.kind \(6\) = "folder"`)
	d.want("/srv/héllo wörld", `Mode: +0640`, `User: +100000 +Group: +70000`, modified, `user.note \(4\) = "kept"`)
	d.want("/srv/implied", `directory +Mode: +0755`, `User: +0 +Group: +0`)
	d.want("/srv/implied/empty", `Mode: +0000`, `Size: 0`)
	d.want("/bin/sudo", `Mode: +06755`, `User: +1 +Group: +2`, `Links: 2`, `security.capability \(20\) = 01 00 00 02 00 20`)
	d.want("/bin/sh", `link dest: "/nowhere"`, `User: +3 +Group: +4`, modified)
	d.want("/dev/odd", `character special`, `240:07`)
	d.want("/run/pipe", `FIFO`)
	d.want("/srv/.wh.plain", `regular`)
	if got := d.ask("cat", "/srv/héllo wörld"); got != "text" {
		t.Errorf("the file holds %q", got)
	}
}

func TestEveryCompressionUnpacksAndShowsItsTruncation(t *testing.T) {
	content := noise(20 << 10)
	plain := imagetest.Tar(t, file("BZh", 0o644, content))
	encoder, err := zstd.NewWriter(nil)
	check(t, err)
	for name, archive := range map[string][]byte{
		"plain": plain, "zstd": encoder.EncodeAll(plain, nil),
		"gzip": pipe(t, plain, "gzip"), "xz": pipe(t, plain, "xz"), "bzip2": pipe(t, plain, "bzip2"),
	} {
		t.Run(name, func(t *testing.T) {
			if diskFrom(t, archive).ask("cat", "/BZh") != content {
				t.Error("the file's content differs")
			}
			refused(t, archive[:len(archive)/2], "truncated")
			refused(t, archive[:len(archive)-2], "truncated")
		})
	}
}

func TestArchiveCutAtAnyBlockIsTruncated(t *testing.T) {
	archive := imagetest.Tar(t, file("zeros", 0o644, string(make([]byte, 1024))), file(strings.Repeat("é", 100), 0o644, "x"), dir("last"))
	for end := 512; end <= len(archive)-1024; end += 512 {
		refused(t, archive[:end], "truncated")
	}
}

func TestOtherFilesAreNotTakenForArchives(t *testing.T) {
	refused(t, []byte("FROM scratch\n"), "not a tar")
	refused(t, []byte(noise(4096)), "not a tar")
	refused(t, imagetest.Tar(t), "no files")
}

func program(machine elf.Machine) string {
	return elf.ELFMAG + "\x02\x01" + strings.Repeat("\x00", 12) + string([]byte{byte(machine), 0})
}

func TestArchitectureIsThatOfMostSystemPrograms(t *testing.T) {
	arm, x86 := program(elf.EM_AARCH64), program(elf.EM_X86_64)
	refused(t, imagetest.Tar(t, file("bin/sh", 0o755, arm), file("bin/ls", 0o755, arm), file("usr/bin/qemu", 0o755, x86)), "aarch64", "linux/amd64")
	refused(t, imagetest.Tar(t, file("app/main", 0o755, arm)), "/app/main", "aarch64")
	_, err := unpack(t, imagetest.Tar(t, file("bin/sh", 0o755, x86), file("opt/sdk/a", 0o755, arm), file("opt/sdk/b", 0o755, arm)))
	check(t, err)
}

func TestContentLargerThanTheDiskIsRefused(t *testing.T) {
	refused(t, imagetest.Tar(t, file("big", 0o644, strings.Repeat("x", diskBytes))), "64 MiB is too small", "at least 73 MiB", "disk_mib")

	// This passes the estimate, and mke2fs finds no room for the inodes as well.
	entries := []imagetest.Entry{file("big", 0o644, strings.Repeat("x", diskBytes-9<<20))}
	for i := range 10000 {
		entries = append(entries, file(fmt.Sprint(i%100, "/", i), 0o644, ""))
	}
	tree, err := unpack(t, imagetest.Tar(t, entries...))
	check(t, err)
	wantError(t, tree.Format(t.Context()), "too small", "disk_mib")
}

// generated is an archive of one file that repeats a byte.
func generated(t *testing.T, size int64, fill byte) io.Reader {
	t.Helper()
	var header bytes.Buffer
	check(t, tar.NewWriter(&header).WriteHeader(&tar.Header{Name: "big", Size: size}))
	return io.MultiReader(&header, io.LimitReader(repeated(bytes.Repeat([]byte{fill}, 1<<16)), size), bytes.NewReader(make([]byte, 1024)))
}

type repeated []byte

func (r repeated) Read(p []byte) (int, error) { return copy(p, r), nil }

func TestEndlessArchiveIsStoppedInFlatMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := rootfs.FromArchive(t.Context(), generated(t, 1<<40, 'x'), 0, options(t))
	runtime.ReadMemStats(&after)
	wantError(t, err, "too small", "more than 384 MiB")
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 8<<20 {
		t.Errorf("unpacking 384 MiB allocated %d MiB", allocated>>20)
	}
}

func TestZerosTakeNoRoom(t *testing.T) {
	tree, err := rootfs.FromArchive(t.Context(), generated(t, 2*diskBytes, 0), 0, options(t))
	check(t, err)
	format(t, tree).want("/big", fmt.Sprint("Size: ", 2*diskBytes), "Blockcount: 0")
	check(t, tree.Remove())
}

func TestCancelledUnpackingLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause, o := errors.New("deleted"), options(t)
	o.Progress = func(done, _ int64) {
		if done > 1<<20 {
			cancel(cause)
		}
	}
	if _, err := rootfs.FromArchive(ctx, generated(t, 1<<40, 0), 0, o); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestNoEntryLeavesTheImage(t *testing.T) {
	outside := t.TempDir()
	victim := filepath.Join(outside, "victim")
	check(t, os.WriteFile(victim, []byte("mine"), 0o600))
	up := strings.Repeat("../", 12)
	symlink := func(name, target string) imagetest.Entry { return special(tar.TypeSymlink, name, target) }
	for name, test := range map[string]struct {
		entries []imagetest.Entry
		// An archive is refused, or else it leaves a file at a path in the image.
		refusal, lands string
	}{
		"dots":                   {entries: []imagetest.Entry{file(up+victim, 0o644, "x")}, refusal: "leads out"},
		"absolute name":          {entries: []imagetest.Entry{file(victim, 0o644, "x")}, lands: victim},
		"absolute link":          {entries: []imagetest.Entry{symlink("l", outside), file("l/victim", 0o644, "x")}, lands: victim},
		"relative link":          {entries: []imagetest.Entry{symlink("l", up+outside), file("l/victim", 0o644, "x")}, lands: victim},
		"file over a link":       {entries: []imagetest.Entry{symlink("l", victim), file("l", 0o644, "x")}, lands: "/l"},
		"directory over a link":  {entries: []imagetest.Entry{symlink("l", outside), dir("l"), file("l/victim", 0o644, "x")}, lands: "/l/victim"},
		"link over a directory":  {entries: []imagetest.Entry{dir("l"), symlink("l", outside), file("l/victim", 0o644, "x")}, lands: victim},
		"hard link with dots":    {entries: []imagetest.Entry{special(tar.TypeLink, "h", up+victim)}, refusal: "leads out"},
		"hard link through link": {entries: []imagetest.Entry{symlink("l", outside), special(tar.TypeLink, "h", "l/victim")}, refusal: "hard link"},
		"hard link to a link":    {entries: []imagetest.Entry{symlink("l", victim), special(tar.TypeLink, "h", "l"), file("h", 0o644, "x")}, lands: "/h"},
		"link as the root":       {entries: []imagetest.Entry{symlink(".", outside), file("victim", 0o644, "x")}, refusal: "root must be"},
		"file over a pipe":       {entries: []imagetest.Entry{special(tar.TypeFifo, "p", ""), file("p", 0o644, "x")}, lands: "/p"},
	} {
		t.Run(name, func(t *testing.T) {
			if archive := imagetest.Tar(t, test.entries...); test.refusal != "" {
				refused(t, archive, test.refusal)
			} else if got := diskFrom(t, archive).ask("cat", test.lands); got != "x" {
				t.Errorf("%s holds %q", test.lands, got)
			}
			content, _ := os.ReadFile(victim)
			files, _ := os.ReadDir(outside)
			if info, err := os.Stat(victim); err != nil || string(content) != "mine" || info.Mode() != 0o600 || len(files) != 1 {
				t.Fatalf("the outside changed: %v, %q, %v", err, content, files)
			}
		})
	}
}
