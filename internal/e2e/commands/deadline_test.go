package commands

import (
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestADeadlineMovesAndThenPausesSuspendsOrDeletes(t *testing.T) {
	c, ctx := newTerminal(t), t.Context()
	created := asJSON[api.Session](c, "session create timed --deadline-in 1h --on-destroy purge --template "+c.Builtin(t).ID)
	if later := asJSON[api.Session](c, "session update timed --deadline-in 2h"); created.Deadline.IsZero() || later.Deadline.Sub(created.Deadline) < time.Hour {
		t.Errorf("the deadline went from %v to %v", created.Deadline, later.Deadline)
	}
	if usage := testhost.Must(c.Client.SessionUsage(ctx, "timed"))(t); len(usage) != 1 || usage[0].CPUs < 1 ||
		usage[0].MemoryUsedBytes <= 0 || usage[0].MemoryUsedBytes >= usage[0].MemoryBytes || usage[0].DiskUsedBytes <= 0 || usage[0].DiskUsedBytes >= usage[0].DiskBytes {
		t.Errorf("it uses %+v", usage)
	}
	await := func(state api.SessionState) {
		testhost.Eventually(t, "it is "+string(state), func() bool {
			s := testhost.Must(c.Client.Sessions.Get(ctx, "timed"))(t)
			return s.State == state && s.Deadline.IsZero()
		})
	}
	c.expect(0, "session update timed --deadline-in 100ms --on-deadline pause")
	await(api.SessionIdle)
	if usage := testhost.Must(c.Client.SessionUsage(ctx, "timed"))(t); len(usage) > 0 {
		t.Errorf("an idle session uses %+v", usage)
	}
	c.expect(0, "exec timed -- true")
	c.expect(0, "session update timed --deadline-in 100ms --on-deadline suspend")
	await(api.SessionSuspended)
	c.expect(125, "exec timed -- true", "suspended")
	c.expect(0, "session update timed --deadline-in 100ms --on-deadline delete")
	testhost.Eventually(t, "it is gone", func() bool { return api.HasCode(errorOf(c.Client.Sessions.Get(ctx, created.ID)), api.CodeNotFound) })
}
