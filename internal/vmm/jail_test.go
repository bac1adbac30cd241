package vmm

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func newJail(t *testing.T) *Jail {
	t.Helper()
	jail := &Jail{Dir: t.TempDir()}
	t.Cleanup(func() { check(t, jail.unmount()) })
	check(t, jail.make(DefaultFirstUID))
	return jail
}

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestLinkInAJailIsNotFollowed(t *testing.T) {
	jail, outside := newJail(t), t.TempDir()
	file, socket := filepath.Join(outside, "file"), filepath.Join(outside, "socket")
	listener, err := net.Listen("unix", socket)
	check(t, err, os.WriteFile(file, []byte("the host's"), 0o600),
		os.Symlink(file, jail.path(FileState)), os.Symlink(socket, jail.path(FileSocket)))
	defer listener.Close()

	if state, err := jail.readState(); err == nil {
		t.Errorf("read %q", state)
	}
	_, _ = jail.Create(FileState)
	if jail.Socket(func(string) error { return nil }) == nil {
		t.Error("it gave a path to a socket outside")
	}
	check(t, jail.unmount(), os.RemoveAll(jail.Dir))
	if text, err := os.ReadFile(file); string(text) != "the host's" {
		t.Errorf("the file outside holds %q, %v", text, err)
	}
}

func TestStateThatIsAPipeOrHugeIsRefused(t *testing.T) {
	piped, huge := newJail(t), newJail(t)
	check(t, unix.Mkfifo(piped.path(FileState), 0o600),
		os.WriteFile(huge.path(FileState), nil, 0o600), os.Truncate(huge.path(FileState), 1<<50))
	for jail, want := range map[*Jail]string{piped: "another kind of file", huge: "more than 16 MiB"} {
		if _, err := jail.readState(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that says %q", err, want)
		}
	}
}

func TestJailAndConsoleHoldOnlySoMuch(t *testing.T) {
	jail := newJail(t)
	for path, limit := range map[string]int64{jail.path("flood"): 128 << 20, jail.console(): 8 << 20} {
		file, err := os.Create(path)
		check(t, err)
		check(t, unix.Fallocate(int(file.Fd()), 0, 0, 1<<20))
		if err := unix.Fallocate(int(file.Fd()), 0, 0, limit+1); !errors.Is(err, unix.ENOSPC) {
			t.Errorf("growing %s past its limit: %v", path, err)
		}
		check(t, file.Close())
	}
}

func TestFirstFormatOfJailOpensAndANewerIsRefused(t *testing.T) {
	m := &Machine{jail: &Jail{Dir: "testdata/v1"}}
	check(t, m.recallClaim())
	if group := m.claim.Cgroup; m.claim.MemoryMiB != 256 || len(group) != 1 || !group[0].Unified || group[0].Path == "" {
		t.Errorf("read %+v", m.claim)
	}
	m.jail.Dir = t.TempDir()
	check(t, m.jail.note(noteClaim, claim{Version: 2}))
	if err := m.recallClaim(); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("a newer jail: %v", err)
	}
}

func TestJailWorksInANodevNoexecDirectory(t *testing.T) {
	dir := t.TempDir()
	check(t, unix.Mount("test", dir, "tmpfs", unix.MS_NODEV|unix.MS_NOEXEC, ""))
	defer func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) }()
	jail := &Jail{Dir: dir}
	var root unix.Statfs_t
	check(t, jail.make(DefaultFirstUID), unix.Statfs(jail.Root(), &root))
	if root.Flags&(unix.ST_NODEV|unix.ST_NOEXEC) != 0 {
		t.Errorf("the root has the flags %#x, under which the jailer fails", root.Flags)
	}
}

// Under systemd every mount is shared, so one made on a bound file would also appear on the original.
func TestReadOnlyBindLeavesItsSourceAlone(t *testing.T) {
	dir := t.TempDir()
	source := filepath.Join(dir, "vmlinux")
	check(t, unix.Mount("test", dir, "tmpfs", 0, ""))
	defer func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) }()
	check(t, unix.Mount("", dir, "", unix.MS_SHARED, ""), os.WriteFile(source, []byte("old"), 0o644))
	gone, stays := newJail(t), newJail(t)
	check(t, gone.bindReadOnly(source, FileKernel), stays.bindReadOnly(source, FileKernel))
	check(t, os.WriteFile(source, []byte("new"), 0o644), gone.unmount())
	if err := os.WriteFile(stays.path(FileKernel), nil, 0o644); !errors.Is(err, unix.EROFS) {
		t.Errorf("writing to the jail's kernel: %v", err)
	}
	text, err := os.ReadFile(stays.path(FileKernel))
	files, listErr := os.ReadDir(stays.Root())
	check(t, err, listErr)
	if string(text) != "new" || len(files) != 1 {
		t.Errorf("the jail holds %v, and its kernel reads %q", files, text)
	}
}
