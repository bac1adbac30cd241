package pager_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func TestCorruptChunkIsNeverServed(t *testing.T) {
	r := newRig(t)
	want := random(1, 3*chunk)
	base, pack := r.put(want), r.packs()[0]
	data, err := os.ReadFile(pack)
	check(t, err)
	data[chunk+chunk/2] ^= 1
	check(t, os.WriteFile(pack, data, 0o600))

	for _, kind := range []pager.Kind{pager.Disk, pager.Shared} {
		f := r.open(string(kind), kind, base)
		if _, err := f.ReadAt(make([]byte, 1), chunk); !errors.Is(err, unix.EIO) {
			t.Fatalf("%s: got %v, want EIO", kind, err)
		}
		wantContent(t, f, 2*chunk, want[2*chunk:])
		if fault := r.stats(string(kind)).Fault; !strings.Contains(fault, strings.TrimSuffix(filepath.Base(pack), ".pack")) {
			t.Errorf("%s: the fault %q does not name the pack", kind, fault)
		}
	}
	if _, err := r.Client.Commit(t.Context(), "disk", r.seal("disk")); !errors.Is(err, store.ErrCorrupt) {
		t.Errorf("committing over known damage gave %v", err)
	}

	r.put(want)
	wantContent(t, r.open("healed", pager.Disk, base), 0, want)
	r.wantImage(r.capture("disk").Image, want)
}

func TestMissingBaseFailsReadsAndCommits(t *testing.T) {
	r := newRig(t)
	f := r.open("disk", pager.Disk, r.put(random(1, mib)))
	check(t, os.Remove(r.packs()[0]))
	if _, err := f.ReadAt(make([]byte, 1), 0); !errors.Is(err, unix.EIO) {
		t.Errorf("reading gave %v", err)
	}
	if _, err := r.Client.Commit(t.Context(), "disk", r.seal("disk")); !errors.Is(err, store.ErrMissing) {
		t.Errorf("committing gave %v", err)
	}
}

func TestVolumeOutlivesItsOwnCommits(t *testing.T) {
	r := newRig(t)
	want := make([]byte, 4*mib)
	f := r.open("disk", pager.Disk, store.Zero(4*mib))
	for i := range 3 {
		copy(want[i*mib:], random(uint64(i), chunk))
		write(t, f, want[i*mib:][:chunk], i*mib)
		r.wantImage(r.capture("disk").Image, want)
		for _, pack := range r.packs() {
			check(t, os.Remove(pack))
		}
		wantContent(t, f, 0, want)
	}
}

func TestFailedCommitLosesNothing(t *testing.T) {
	r := newRig(t)
	want := random(1, 2*chunk)
	f := r.open("disk", pager.Disk, store.Zero(2*chunk))
	write(t, f, want[:chunk], 0)
	reconnect := r.cutOffStore()
	if _, err := r.Client.Commit(t.Context(), "disk", r.seal("disk")); err == nil || store.IsDamage(err) {
		t.Fatalf("got %v", err)
	}
	reconnect()
	write(t, f, want[chunk:], chunk)
	layer := r.seal("disk")
	done := r.commit("disk", layer)
	r.wantImage(done.Image, want)
	if again := r.commit("disk", layer); again != done {
		t.Errorf("repeating the commit gave %+v, not %+v", again, done)
	}
}

// startReader starts a process that reads a file, and returns once it is waiting in the kernel.
func startReader(t *testing.T, path string) (*exec.Cmd, *strings.Builder) {
	cmd, out := exec.Command("dd", "status=none", "if="+path), new(strings.Builder)
	cmd.Stdout = out
	check(t, cmd.Start())
	eventually(t, "the reader blocks", func() bool {
		call, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", cmd.Process.Pid))
		return strings.HasPrefix(string(call), fmt.Sprint(unix.SYS_READ, " 0x0 "))
	})
	return cmd, out
}

func TestReadsWaitOutAnOutage(t *testing.T) {
	r := newRig(t)
	base := r.put([]byte("state"))
	kept, closed := r.open("kept", pager.Disk, base), r.open("closed", pager.Disk, base)
	reconnect := r.cutOffStore()

	patient, out := startReader(t, kept.Name())
	killed, _ := startReader(t, kept.Name())
	check(t, killed.Process.Kill())
	if killed.Wait() == nil {
		t.Error("the killed reader succeeded")
	}
	orphan, _ := startReader(t, closed.Name())
	check(t, r.Client.Close(t.Context(), "closed"))
	if orphan.Wait() == nil {
		t.Error("the reader of a closed volume succeeded")
	}

	reconnect()
	if err := patient.Wait(); err != nil || out.String() != "state" || r.stats("kept").Fault != "" {
		t.Errorf("read %q, %v, with %+v", out, err, r.stats("kept"))
	}
}

func TestFullFileSystemLosesNoMemoryAndStopsADisk(t *testing.T) {
	r := newSmallRig(t, mib/4)
	want := random(1, mib)
	disk, f := r.open("disk", pager.Disk, store.Zero(mib)), r.open("memory", pager.Memory, store.Zero(mib))

	copy(mapFile(t, f, mib, unix.MAP_SHARED), want)
	check(t, f.Sync())
	r.wantImage(r.capture("memory").Image, want)

	// With no room to keep the sealed pages, the capture gives way and the guest does not.
	write(t, f, []byte("changed"), 0)
	layer := r.seal("memory")
	want = random(2, mib)
	clear(want[mib/2:])
	write(t, f, want, 0)
	if _, err := r.Client.Commit(t.Context(), "memory", layer); err == nil || !strings.Contains(err.Error(), "no space") {
		t.Errorf("committing gave %v", err)
	}
	r.wantImage(r.capture("memory").Image, want)

	if _, err := disk.WriteAt(want, 0); !errors.Is(err, unix.ENOSPC) {
		t.Errorf("writing to the disk gave %v", err)
	}
	if _, err := r.Client.Seal(t.Context(), "disk"); err == nil || !strings.Contains(err.Error(), "no space") {
		t.Errorf("sealing the disk gave %v", err)
	}
	check(t, r.Client.Close(t.Context(), "disk"))
}

func TestVMWaitsOutAFullFileSystemAndLosesNothing(t *testing.T) {
	r, want := newSmallRig(t, mib/4), random(1, mib)
	vmm := exec.Command("dd", "status=none", "bs=64k", "iflag=fullblock", "conv=fsync")
	vmm.Stdin, vmm.Stdout = bytes.NewReader(want), r.open("disk", pager.Disk, store.Zero(mib))
	vmm.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	check(t, vmm.Start())
	r.awaitStall("disk")
	r.resize(4 * mib)
	check(t, errors.Join(vmm.Wait(), r.Client.Ready(t.Context(), "disk")))
	r.wantImage(r.capture("disk").Image, want)
}

func TestCommitDoesNotBuildOnOneThatIsBeingCollected(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	want := random(1, 2*mib)
	base := r.put(want)
	f := r.open("disk", pager.Disk, base)
	copy(want, random(2, chunk))
	write(t, f, want[:chunk], 0)
	r.capture("disk")

	c, err := r.Store.BeginCollection(ctx)
	check(t, err)
	check(t, errors.Join(c.Mark(ctx, base), c.Condemn(ctx), c.Compact(ctx)))
	copy(want[mib:], random(3, chunk))
	write(t, f, want[mib:][:chunk], mib)
	done := r.capture("disk")
	if totals, err := c.Sweep(ctx); err != nil || totals.DeletedPacks != 1 || done.ChangedBytes != chunk {
		t.Fatalf("collected %+v (%v), and committed %+v", totals, err, done)
	}
	r.wantImage(done.Image, want)
}
