//go:build long

package hosts

import (
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongDiffReachesOtherHostsAndObeysLimits(t *testing.T) {
	members, dir := startEtcd(t, 1), t.TempDir()
	shared := append(members.flags(members.addresses...), "--store", filepath.Join(dir, "store"), "--cluster-key", filepath.Join(dir, "key"))
	a := testhost.Start(t, slices.Concat(shared, []string{"--name", "a", "--max-vms", "1"})...)
	b := testhost.Start(t, slices.Concat(shared, []string{"--name", "b"})...)
	s := a.Session(t, api.SessionCreate{TemplateID: a.Small(t).ID, HostID: "a"})
	saved := a.Checkpoint(t, s)
	fork := b.Session(t, api.SessionCreate{CheckpointID: saved.ID, HostID: "b"})
	a.Sh(t, s, "echo a > /note")
	b.Sh(t, fork, "echo b > /note; sync")
	const changed = "changed  content  /note\n"

	t.Run("either host asks the other", func(t *testing.T) {
		says(t, cairn(t, a, 0, "diff", s.ID, fork.ID), changed)
		says(t, cairn(t, b, 0, "diff", s.ID, fork.ID), changed)
	})
	t.Run("a full host starts no VM", func(t *testing.T) {
		says(t, cairn(t, a, 1, "diff", saved.ID, fork.ID), "needs a VM on this host", "--max-vms")
	})
	t.Run("a crashed session is read from its disk", func(t *testing.T) {
		b.AwaitNoVMs(t)
		check(t, syscall.Kill(b.VMMs()[0], syscall.SIGKILL))
		awaitState(t, b, fork, api.SessionCrashed)
		testhost.Eventually(t, "its disk is stored", func() bool {
			_, err := b.Client.Diff(t.Context(), fork.ID, s.ID, "/proc")
			return !api.HasCode(err, api.CodeWrongState)
		})
		says(t, cairn(t, b, 0, "diff", s.ID, fork.ID, "--path", "/note"), changed)
		equal(t, "its state", latest(t, b, fork).State, api.SessionCrashed)
		b.AwaitNoVMs(t)
	})
}
