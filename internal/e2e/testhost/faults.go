package testhost

import (
	"strings"
	"syscall"
	"testing"
)

// KillVMMs ends every VMM, as a crash would.
func (h *Host) KillVMMs(t testing.TB) {
	t.Helper()
	kill(t, h.VMMs())
}

// KillPager ends the pager, as a crash would.
func (h *Host) KillPager(t testing.TB) {
	t.Helper()
	kill(t, h.Pagers())
}

// PowerOff leaves what a host's loss of power would: files, and no process or mount.
func (h *Host) PowerOff(t testing.TB) {
	t.Helper()
	h.Stop(syscall.SIGKILL)
	h.KillPager(t)
	for _, pid := range h.VMMs() {
		_ = syscall.Kill(pid, syscall.SIGKILL) // it may have died with the pager
	}
	Eventually(t, "the VMMs have gone", func() bool { return len(h.VMMs()) == 0 })
	for _, mount := range mountsUnder(h.DataDir) {
		_ = syscall.Unmount(strings.TrimPrefix(mount, "mount "), syscall.MNT_DETACH) // it may have gone with its parent
	}
	if left := mountsUnder(h.DataDir); len(left) > 0 {
		t.Fatalf("still mounted: %q", left)
	}
}

func kill(t testing.TB, pids []int) {
	t.Helper()
	if len(pids) == 0 {
		t.Fatal("there is no process to kill")
	}
	for _, pid := range pids {
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
	}
}
