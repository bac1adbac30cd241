package testhost

import (
	"context"
	"slices"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// UsePools holds until the test ends. Each Checkpoint then has a VM waiting by the time
// that it returns, and each fork and rollback fails the test unless it takes one.
func (h *Host) UsePools(t testing.TB) {
	h.pooled = true
	t.Cleanup(func() { h.pooled = false })
}

// KeepWarm gives a checkpoint a pool until the test ends, and waits until that is full.
func (h *Host) KeepWarm(t testing.TB, checkpointID string, count int) {
	t.Helper()
	Must(h.Client.Checkpoints.Update(t.Context(), checkpointID, api.CheckpointUpdate{Warm: &count}))(t)
	t.Cleanup(func() {
		// The test may have purged it, or stopped hostd.
		if _, err := h.Client.Checkpoints.Update(context.Background(), checkpointID, api.CheckpointUpdate{Warm: new(0)}); err == nil {
			h.AwaitNoVMs(t)
		}
	})
	h.AwaitReady(t, checkpointID, count)
}

// AwaitNoVMs returns once no VM is left but those of running sessions.
func (h *Host) AwaitNoVMs(t testing.TB) {
	t.Helper()
	self := Must(h.Client.Info(context.Background()))(t).HostID
	Eventually(t, "only sessions have VMs", func() bool {
		sessions := Must(h.Client.Sessions.List(context.Background()))(t)
		running := slices.DeleteFunc(sessions, func(s api.Session) bool { return s.State != api.SessionRunning || s.HostID != self })
		return len(h.VMMs()) == len(running)
	})
}

// AwaitReady returns once exactly that many VMs wait for a checkpoint, in the whole cluster.
func (h *Host) AwaitReady(t testing.TB, checkpointID string, count int) {
	t.Helper()
	Eventually(t, "the pool has its size", func() bool {
		return Must(h.Client.Checkpoints.Get(t.Context(), checkpointID))(t).WarmReady == count
	})
}

// FromPool reports whether a session's execution was waiting in a pool.
func (h *Host) FromPool(t testing.TB, sessionID string) bool {
	t.Helper()
	stages := Must(h.Client.SessionStats(t.Context(), sessionID))(t).Stages
	return slices.ContainsFunc(stages, func(s api.Stage) bool { return s.Name == "pool" })
}

// expectPool comes before a start from a checkpoint, and its result after.
func (h *Host) expectPool(t testing.TB, checkpointID string) (check func(sessionID string)) {
	t.Helper()
	if !h.pooled || checkpointID == "" {
		return func(string) {}
	}
	h.AwaitWarm(t, 1)
	return func(sessionID string) {
		t.Helper()
		if !h.FromPool(t, sessionID) {
			t.Errorf("session %s did not take the VM that was waiting", sessionID)
		}
	}
}
