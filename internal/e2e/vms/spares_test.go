package vms

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// These share a hostd of their own, and run in order.
func TestRestoresTakeSpareVMs(t *testing.T) {
	h := testhost.StartWith(t, testhost.Small, "--spare-vms", "2", "--max-vms", "4")
	template := h.Small(t)
	h.AwaitSpares(t, 2)
	first := jailed(t, h)
	equal(t, "jails", len(first), 2)
	s := h.Session(t, api.SessionCreate{TemplateID: template.ID})
	h.Sh(t, s, "echo remembered > /dev/shm/note; echo durable > /durable; sync")

	t.Run("the spare becomes the session's VM, with its limits", func(t *testing.T) {
		tookOneOf(t, first, s)
		p := vmmOf(t, h, s)
		equal(t, "processor time", p.cgroup(t, h, "cpu.max", "cpu.cfs_quota_us"), "200000")
		equal(t, "threads", p.cgroup(t, h, "pids.max"), "256")
	})

	t.Run("forks outnumber the spares, which take no room", func(t *testing.T) {
		c := h.Checkpoint(t, s)
		h.AwaitSpares(t, 2)
		var forks []*api.Session
		for range 3 {
			forks = append(forks, testhost.Must(h.Client.Sessions.Create(t.Context(), api.SessionCreate{CheckpointID: c.ID}))(t))
		}
		for _, fork := range forks {
			testhost.Must(h.Client.WaitSession(t.Context(), fork.ID))(t)
			equal(t, "the fork's memory", h.Sh(t, fork, "cat /dev/shm/note"), "remembered")
		}
		h.AwaitSpares(t, 2)
		equal(t, "jails", len(jailed(t, h)), 6)
		for _, fork := range forks {
			if err := h.Client.Sessions.Purge(t.Context(), fork.ID); err != nil {
				t.Fatal(err)
			}
		}
	})

	t.Run("none outlasts its hostd", func(t *testing.T) {
		before := jailed(t, h)
		h.Stop(syscall.SIGKILL)
		h.Restart(t)
		h.AwaitSpares(t, 2)
		kept := slices.DeleteFunc(jailed(t, h), func(id string) bool { return !slices.Contains(before, id) })
		equal(t, "jails kept after a kill", strings.Join(kept, " "), s.ExecutionID)
		h.Stop(syscall.SIGTERM)
		equal(t, "jails after a stop", strings.Join(jailed(t, h), " "), s.ExecutionID)
		equal(t, "VMMs after a stop", len(h.VMMs()), 1)
		h.Restart(t)
		equal(t, "memory", h.Sh(t, s, "cat /dev/shm/note"), "remembered")
	})

	t.Run("after every VMM dies, a live one boots the session", func(t *testing.T) {
		h.AwaitSpares(t, 2)
		killed := h.VMMs()
		h.KillVMMs(t)
		testhost.Eventually(t, "the crash is noticed", func() bool {
			return testhost.Must(h.Client.Sessions.Get(t.Context(), s.ID))(t).Health == api.HealthCrashed
		})
		testhost.Eventually(t, "the spares have their VMMs again", func() bool {
			now := h.VMMs()
			return len(now) == len(killed)-1 && !slices.ContainsFunc(now, func(pid int) bool { return slices.Contains(killed, pid) })
		})
		h.AwaitSpares(t, 2)
		spares := jailed(t, h)
		s = h.Desire(t, s, api.DesiredActive)
		tookOneOf(t, spares, s)
		equal(t, "the disk", h.Sh(t, s, "cat /durable"), "durable")
		kernel, err := os.OpenFile(vmmOf(t, h, s).path("root/"+vmm.FileKernel), os.O_WRONLY, 0)
		if !errors.Is(err, syscall.EROFS) {
			t.Errorf("opening the kernel for writing, as the VMM sees it: %v", err)
			kernel.Close()
		}
	})
}

// jailed returns the IDs that have a jail.
func jailed(t *testing.T, h *testhost.Host) (ids []string) {
	for _, jail := range testhost.Must(filepath.Glob(filepath.Join(h.DataDir, "jails/*/*")))(t) {
		ids = append(ids, strings.Replace(filepath.Base(jail), "-", "_", 1))
	}
	return ids
}

func tookOneOf(t *testing.T, spares []string, s *api.Session) {
	t.Helper()
	if !slices.Contains(spares, s.ExecutionID) {
		t.Errorf("the session runs in %s, and the spares were %v", s.ExecutionID, spares)
	}
}

func vmmOf(t *testing.T, h *testhost.Host, s *api.Session) proc {
	t.Helper()
	for _, pid := range h.VMMs() {
		if strings.Contains(proc(pid).jailRoot(t), strings.TrimPrefix(s.ExecutionID, "exe_")) {
			return proc(pid)
		}
	}
	t.Fatalf("%s has no VMM", s.ExecutionID)
	return 0
}
