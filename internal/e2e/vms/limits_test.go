package vms

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestAgentOutlastsAWorkloadThatTakesEverything(t *testing.T) {
	h := testhost.Shared(t)
	start := func(t *testing.T) *api.Session {
		return h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID})
	}
	// A fork takes a freeze and a handshake, and the agent in it must then answer.
	stillServes := func(t *testing.T, s *api.Session) {
		testhost.Must(h.Client.Commands(t.Context(), h.Fork(t, h.Checkpoint(t, s)).ID))(t)
	}

	t.Run("memory", func(t *testing.T) {
		s := start(t)
		contains(t, h.Sh(t, s, "cat /dev/zero > /dev/shm/full; echo next"), "No space left", "next")
		// No process can be killed to free what a tmpfs holds.
		_, code := h.Try(t, s, "mount -t tmpfs -o size=1g tmpfs /mnt && exec cat /dev/zero > /mnt/full")
		equal(t, "the writer's exit code", code, 128+9)
		stillServes(t, s)
	})

	t.Run("processes", func(t *testing.T) {
		s := start(t)
		// Threads that the kernel counts and the workload cannot have.
		h.Sh(t, s, `test $(cat /sys/fs/cgroup/pids.max) -le $(($(cat /proc/sys/kernel/threads-max) - 200))`)
		h.Sh(t, s, `echo 40 > /sys/fs/cgroup/pids.max`) // reaching the real limit is slow
		contains(t, h.Sh(t, s, `(while :; do sleep 9999 & done); echo refused`), "can't fork", "refused")
		stillServes(t, s)
	})
}

func TestCgroupsThatTheWorkloadMakesAreInsideItsOwn(t *testing.T) {
	h, s := session(t)
	h.Sh(t, s, "mkdir /sys/fs/cgroup/mine; mount -t tmpfs tmpfs /mnt; echo shared > /mnt/note")
	equal(t, "the agent's view", h.Sh(t, s, "nsenter -t 1 -m sh -c 'ls -d /sys/fs/cgroup/workload/mine; cat /mnt/note'"), "/sys/fs/cgroup/workload/mine\nshared")
}
