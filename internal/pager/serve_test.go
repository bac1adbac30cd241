package pager_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func (r *rig) mounts() int {
	table, err := os.ReadFile("/proc/self/mounts")
	check(r.t, err)
	return strings.Count(string(table), strings.ReplaceAll(r.dir, " ", `\040`))
}

func TestOnePagerOwnsItsDirectory(t *testing.T) {
	r := newRigIn(t, filepath.Join(t.TempDir(), strings.Repeat("a long name, ", 15)))
	if info, err := os.Stat(r.dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the directory is %v, %v", info, err)
	}
	if err := pager.Serve(t.Context(), pager.Config{Dir: r.dir, Store: store.Config{Location: r.storeDir}}); !errors.Is(err, pager.ErrAlreadyRunning) {
		t.Fatalf("a second pager gave %v", err)
	}
	wantContent(t, r.open("a", pager.Disk, store.Zero(1)), 0, []byte{0})

	r.Kill()
	r.start()
	if r.mounts() != 1 {
		t.Errorf("%d mounts after a restart", r.mounts())
	}
	r.Kill()
	check(t, r.Client.Shutdown(t.Context()))
	if r.mounts() != 0 {
		t.Error("the killed pager's mount remains")
	}
}

func TestBoundFilesSurviveCloseAndShutdown(t *testing.T) {
	r := newRig(t)
	bind := func(id string) *os.File {
		jailed := filepath.Join(t.TempDir(), id)
		check(t, os.WriteFile(jailed, nil, 0o600))
		check(t, unix.Mount(r.open(id, pager.Memory, store.Zero(mib)).Name(), jailed, "", unix.MS_BIND, ""))
		t.Cleanup(func() { check(t, unix.Unmount(jailed, unix.MNT_DETACH)) })
		check(t, os.Chown(jailed, 1234, 1234))
		f, err := os.OpenFile(jailed, os.O_RDWR, 0)
		check(t, err)
		t.Cleanup(func() { f.Close() })
		copy(mapFile(t, f, mib, unix.MAP_SHARED), "dirty")
		return f
	}
	closed, kept := bind("closed"), bind("kept")

	check(t, r.Client.Close(t.Context(), "closed"))
	fresh := r.open("closed", pager.Memory, store.Zero(mib))
	if err := closed.Sync(); !errors.Is(err, unix.ESTALE) {
		t.Errorf("syncing a closed volume gave %v", err)
	}
	wantContent(t, fresh, 0, make([]byte, 5))
	if entries, err := os.ReadDir(filepath.Dir(fresh.Name())); err != nil || len(entries) != 2 {
		t.Errorf("the mount lists %v, %v", entries, err)
	}

	check(t, r.Client.Shutdown(t.Context()))
	if _, err := kept.ReadAt(make([]byte, 1), mib-1); err == nil || r.mounts() != 0 {
		t.Errorf("after a shutdown, reading gave %v and %d mounts remain", err, r.mounts())
	}
}

func TestBadRequestsNameTheCause(t *testing.T) {
	r := newRig(t)
	r.open("taken", pager.Shared, store.Zero(1))
	for want, spec := range map[string]pager.Spec{
		"an ID has":    {ID: "../lock", Kind: pager.Disk, Base: store.Zero(1)},
		`kind "tape"`:  {ID: "a", Kind: "tape", Base: store.Zero(1)},
		"1026 GiB":     {ID: "a", Kind: pager.Disk, Base: store.Zero(pager.MaxSize + 1)},
		"0 bytes":      {ID: "a", Kind: pager.Disk},
		"already open": {ID: "taken", Kind: pager.Shared, Base: store.Zero(2)},
	} {
		if _, err := r.Client.Open(t.Context(), spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := r.Client.Close(t.Context(), "../lock"); err == nil {
		t.Error("closed a path outside the pager's disks")
	}
	if _, err := r.Client.Seal(t.Context(), "taken"); err == nil || !strings.Contains(err.Error(), "read-only") {
		t.Errorf("sealing a shared volume gave %v", err)
	}
	if _, err := r.Client.Stats(t.Context(), "absent"); !errors.Is(err, pager.ErrNotOpen) {
		t.Errorf("got %v", err)
	}
	r.wantList("taken")
}
