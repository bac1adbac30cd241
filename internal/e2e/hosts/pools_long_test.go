//go:build long

package hosts

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongHostsShareAPoolAndADrainMovesIt(t *testing.T) {
	members, dir := startEtcd(t, 1), t.TempDir()
	shared := append(members.flags(members.addresses...), "--store", filepath.Join(dir, "store"), "--cluster-key", filepath.Join(dir, "key"))
	a := testhost.Start(t, slices.Concat(shared, []string{"--name", "a"})...)
	b := testhost.Start(t, slices.Concat(shared, []string{"--name", "b"})...)
	source := a.Session(t, api.SessionCreate{TemplateID: a.Small(t).ID})
	c := a.Checkpoint(t, source)
	check(t, a.Client.Sessions.Purge(t.Context(), source.ID))
	resize := func(count int) {
		testhost.Must(a.Client.Checkpoints.Update(t.Context(), c.ID, api.CheckpointUpdate{Warm: &count}))(t)
		a.AwaitReady(t, c.ID, count)
	}

	resize(2)
	a.AwaitWarm(t, 1)
	b.AwaitWarm(t, 1)
	testhost.Must(a.Client.DrainHost(t.Context(), "a"))(t)
	a.AwaitNoVMs(t)
	b.AwaitWarm(t, 2)

	// Whichever host holds the one VM, a fork finds it through either.
	testhost.Must(a.Client.EnableHost(t.Context(), "a"))(t)
	a.AwaitWarm(t, 1)
	b.AwaitWarm(t, 1)
	resize(1)
	for _, h := range []*testhost.Host{a, b} {
		fork := h.Fork(t, c)
		equal(t, "from a pool", h.FromPool(t, fork.ID), true)
		check(t, h.Client.Sessions.Purge(t.Context(), fork.ID))
		testhost.Eventually(t, "the pool is refilled", func() bool {
			return strings.Contains(a.Metrics(t)+b.Metrics(t), "\ncairn_warm_vms 1\n")
		})
	}

	check(t, b.Shutdown())
	equal(t, "VMMs after a shutdown", len(b.VMMs()), 0)
	a.AwaitWarm(t, 1)
}
