package vms

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// These share a hostd of their own, and run in order, since they stop it.
func TestSessionsOutliveTheirHost(t *testing.T) {
	h := testhost.StartWith(t, testhost.Builtin)
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID})
	h.Sh(t, s, "echo remembered > /dev/shm/note")
	state := func(t *testing.T) *api.Session { return testhost.Must(h.Client.Sessions.Get(t.Context(), s.ID))(t) }

	t.Run("hostd opens no TCP port", func(t *testing.T) {
		equal(t, "listening sockets", strings.Join(listeningTCP(t, h.PID()), " "), "")
	})

	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run("restart after "+signal.String(), func(t *testing.T) {
			vmms := fmt.Sprint(h.VMMs())
			h.Stop(signal)
			h.Restart(t)
			equal(t, "memory", h.Sh(t, s, "cat /dev/shm/note"), "remembered")
			equal(t, "the VMMs", fmt.Sprint(h.VMMs()), vmms)
			equal(t, "the execution", state(t).ExecutionID, s.ExecutionID)
			h.Checkpoint(t, s)
		})
	}

	t.Run("a failed capture leaves the next one whole", func(t *testing.T) {
		h.Sh(t, s, "echo between | tee /dev/shm/second /second; sync")
		store := filepath.Join(h.DataDir, "store")
		if err := unix.Mount(store, store, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
			t.Fatal(err)
		}
		frozen := unix.Mount("", store, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY, "")
		_, err := h.Client.Checkpoints.Create(t.Context(), api.CheckpointCreate{Naming: api.Naming{Name: "again"}, SessionID: s.ID})
		if err := unix.Unmount(store, unix.MNT_DETACH); err != nil || frozen != nil {
			t.Fatal(err, frozen)
		}
		refused(t, err, api.CodeInternal, "could not be captured", "read-only file system")

		h.Sh(t, s, "true")
		c := testhost.Must(h.Client.Checkpoints.Create(t.Context(), api.CheckpointCreate{Naming: api.Naming{Name: "again"}, SessionID: s.ID}))(t)
		equal(t, "the fork", h.Sh(t, h.Fork(t, c), fromDisk+"cat /dev/shm/second /second"), "between\nbetween")
	})

	t.Run("shutdown suspends", func(t *testing.T) {
		if err := h.Shutdown(); err != nil {
			t.Fatal(err)
		}
		equal(t, "left behind", strings.Join(h.Traces(), " "), "")
		h.Restart(t)
		equal(t, "state", state(t).State, api.SessionSuspended)
		equal(t, "memory", h.Sh(t, s, "cat /dev/shm/note"), "remembered")
	})

	t.Run("a crash keeps what was fsynced", func(t *testing.T) {
		h.Sh(t, s, "echo durable > /durable; sync")
		for _, pid := range h.VMMs() {
			if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
		}
		testhost.Eventually(t, "the crash is noticed", func() bool { return state(t).Health == api.HealthCrashed })
		_, err := h.Client.StartCommand(t.Context(), s.ID, api.CommandCreate{Command: []string{"true"}})
		refused(t, err, api.CodeWrongState, "crashed")
		h.Desire(t, s, api.DesiredActive)
		equal(t, "the disk", h.Sh(t, s, "cat /durable; test ! -e /dev/shm/note"), "durable")
	})

	t.Run("deleting leaves only a checkpoint in the trash", func(t *testing.T) {
		h.Sh(t, s, "echo last words > /dev/shm/note")
		if err := h.Client.Sessions.Delete(t.Context(), s.ID); err != nil {
			t.Fatal(err)
		}
		equal(t, "left behind", strings.Join(h.Traces(), " "), "")
		last := testhost.Must(h.Client.Undelete(t.Context(), s.Name))(t)
		equal(t, "memory", h.Sh(t, h.Fork(t, last), "cat /dev/shm/note"), "last words")
	})
}

// listeningTCP returns the addresses on which a process listens in the host's namespace.
func listeningTCP(t *testing.T, pid int) (addresses []string) {
	own := map[string]bool{}
	for _, fd := range testhost.Must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)))(t) {
		target, _ := os.Readlink(fd)
		own[target] = true
	}
	if len(own) == 0 {
		t.Fatalf("process %d has no files", pid)
	}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		sockets, _ := os.ReadFile(table)
		for line := range strings.Lines(string(sockets)) {
			if fields := strings.Fields(line); fields[3] == "0A" && own["socket:["+fields[9]+"]"] {
				addresses = append(addresses, fields[1])
			}
		}
	}
	return addresses
}
