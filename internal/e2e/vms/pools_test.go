package vms

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// These share a hostd of their own, and run in order.
func TestPoolsServeOnlyWhatIsFit(t *testing.T) {
	h := testhost.StartWith(t, testhost.Small, "--max-vms", "2", "--scrub-interval", "0")
	template := h.Small(t)
	fromTemplate := api.SessionCreate{TemplateID: template.ID}
	packs := func() []string {
		return testhost.Must(filepath.Glob(filepath.Join(h.DataDir, "store/packs/*.pack")))(t)
	}
	cairn := func(t *testing.T, args ...string) {
		if out, err := exec.Command(testhost.Bin("cairn"), append([]string{"--endpoint", h.Endpoint}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	var ownPacks []string

	t.Run("a template's pool serves a new session", func(t *testing.T) {
		_, err := h.Client.Templates.Update(t.Context(), template.ID, api.TemplateUpdate{Warm: new(api.MaxWarm + 1)})
		refused(t, err, api.CodeInvalid, "warm", "between 0 and 64")
		cairn(t, "template", "update", template.Name, "--warm", "1")
		testhost.Eventually(t, "a VM waits", func() bool { return testhost.Must(h.Client.Templates.Get(t.Context(), template.ID))(t).WarmReady == 1 })
		s := h.Session(t, fromTemplate)
		equal(t, "from a pool", h.FromPool(t, s.ID), true)
		cairn(t, "template", "update", template.Name, "--warm", "0")
		h.Sh(t, s, "echo remembered > /dev/shm/note")
		earlier := packs()
		cairn(t, "checkpoint", "create", s.ID, "--name", "kept", "--warm", "2")
		ownPacks = slices.DeleteFunc(packs(), func(pack string) bool { return slices.Contains(earlier, pack) })
	})
	c := testhost.Must(h.Client.Checkpoints.Get(t.Context(), "kept"))(t)
	full := func(t *testing.T, count int) {
		t.Helper()
		h.AwaitWarm(t, count)
		h.AwaitReady(t, c.ID, count)
	}
	fork := func(t *testing.T) (pooled bool) {
		t.Helper()
		s := h.Fork(t, c)
		equal(t, "the fork's memory", h.Sh(t, s, "cat /dev/shm/note"), "remembered")
		return h.FromPool(t, s.ID)
	}

	t.Run("waiting VMs give way to sessions", func(t *testing.T) {
		full(t, 2)
		h.Session(t, fromTemplate)
		full(t, 1)
		h.Session(t, fromTemplate)
		full(t, 0)
		h.AwaitNoVMs(t)
	})

	t.Run("a pool has only what sessions leave of the quota", func(t *testing.T) {
		testhost.Must(h.Client.SetQuota(t.Context(), api.ProjectUpdate{MaxSessions: new(1)}))(t)
		full(t, 1)
		equal(t, "from a pool", fork(t), true)
		_, err := h.Client.Sessions.Create(t.Context(), api.SessionCreate{CheckpointID: c.ID})
		refused(t, err, api.CodeQuota)
		cairn(t, "checkpoint", "update", c.Name, "--warm", "1")
	})
	testhost.Must(h.Client.SetQuota(t.Context(), api.ProjectUpdate{MaxSessions: new(0)}))(t)

	t.Run("a VM that has died is not served", func(t *testing.T) {
		full(t, 1)
		dead := jailed(t, h)
		h.KillVMMs(t)
		if s := h.Fork(t, c); slices.Contains(dead, s.ExecutionID) {
			t.Errorf("the fork runs in %s, which was killed", s.ExecutionID)
		}
	})

	t.Run("a VM that dies as it is taken is replaced by an ordinary restore", func(t *testing.T) {
		full(t, 1)
		doomed, pid := jailed(t, h)[0], h.VMMs()[0]
		signal := func(s syscall.Signal) {
			if err := syscall.Kill(pid, s); err != nil {
				t.Fatal(err)
			}
		}
		signal(syscall.SIGSTOP)
		s := testhost.Must(h.Client.Sessions.Create(t.Context(), api.SessionCreate{CheckpointID: c.ID}))(t)
		testhost.Eventually(t, "the fork has taken the VM", func() bool {
			return testhost.Must(h.Client.Sessions.Get(t.Context(), s.ID))(t).ExecutionID == doomed
		})
		signal(syscall.SIGKILL)
		equal(t, "the fork's memory", h.Sh(t, s, "cat /dev/shm/note"), "remembered")
		equal(t, "from a pool", h.FromPool(t, s.ID), false)
		if err := h.Client.Sessions.Purge(t.Context(), s.ID); err != nil {
			t.Fatal(err)
		}
	})

	t.Run("a crash of the pager or hostd leaves a new pool and nothing else", func(t *testing.T) {
		for _, crash := range []func(){func() { h.KillPager(t) }, func() { h.Stop(syscall.SIGKILL); h.Restart(t) }} {
			full(t, 1)
			before := jailed(t, h)
			crash()
			testhost.Eventually(t, "the VM has been replaced", func() bool {
				now := jailed(t, h)
				return len(now) == 1 && !slices.Contains(before, now[0])
			})
		}
		full(t, 1)
		testhost.Must(h.Client.GC(t.Context(), api.GCRequest{}))(t)
		equal(t, "from a pool, after a collection", fork(t), true)
	})

	t.Run("the trash has no pool", func(t *testing.T) {
		full(t, 1)
		late := h.Session(t, api.SessionCreate{CheckpointID: c.ID, DesiredState: api.DesiredSuspended})
		cairn(t, "checkpoint", "delete", c.ID)
		h.Desire(t, late, api.DesiredActive)
		equal(t, "from a pool", h.FromPool(t, late.ID), false)
		h.AwaitNoVMs(t)
		testhost.Must(h.Client.Undelete(t.Context(), c.ID))(t)
	})

	t.Run("damage that is found while a VM waits ends it", func(t *testing.T) {
		full(t, 1)
		waiting := jailed(t, h)
		for _, pack := range ownPacks {
			if err := os.Truncate(pack, 1); err != nil && !os.IsNotExist(err) {
				t.Fatal(err)
			}
		}
		if found := testhost.Must(h.Client.Verify(t.Context(), c.ID, api.VerifyFull))(t); found.Integrity == api.IntegrityOK {
			t.Fatal("the checkpoint was not damaged")
		}
		created := testhost.Must(h.Client.Sessions.Create(t.Context(), api.SessionCreate{CheckpointID: c.ID}))(t)
		s, _ := h.Client.WaitSession(t.Context(), created.ID) // whether it starts depends on the caches
		if s == nil || slices.Contains(waiting, s.ExecutionID) {
			t.Errorf("the fork is %+v, and %v was waiting", s, waiting)
		}
		full(t, 0)
	})
}
