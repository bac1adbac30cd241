package failover_test

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session/sessiontest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func withRealLease(c *sessiontest.Cluster) { c.Lease = cluster.Lease }

func TestDeclaringAHostDeadStartsOnlyItsAutomaticSessions(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, withRealLease)
	other, lost := w.hosts[0], w.hosts[1]
	manual, s := w.create(lost, api.SessionCreate{}), w.create(lost, api.SessionCreate{Protection: automatic})
	w.workToPoint(s.ID)
	lost.Stop() // so that the runner leaves its sessions alone
	w.awaitWaiting(s.ID, "told to stop")
	testhost.Must(other.Hostd().Failover.DeclareDead(t.Context(), lost.ID))(t)

	now := w.awaitSuccessor(s)
	equal(t, "its host", now.HostID, other.ID)
	equal(t, "the cause", now.LastRecovery.Cause, api.LossHost)
	equal(t, "troubles", len(now.View().Troubles), 0)
	equal(t, "commands", w.work(s.ID), 2)
	equal(t, "the manual session", w.get(manual.ID).State, api.SessionCrashed)
}

func TestRecoveryFromTheStartLooksAtTheStoreAgainAfterAFailure(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, withRealLease)
	ctx, h := t.Context(), w.hosts[0]
	s := w.create(h, api.SessionCreate{Protection: api.Protection{CheckpointEvery: "1h", Recovery: api.RecoveryAutomatic}})
	workToCheckpoint := func() string {
		w.work(s.ID)
		return testhost.Must(h.sessions().Checkpoint(ctx, project, api.CheckpointCreate{SessionID: s.ID}, catalog.Request{}))(t).ID
	}
	sound, origin := workToCheckpoint(), workToCheckpoint()
	testhost.Must(h.sessions().Rollback(ctx, project, s.ID, "test", api.RestoreCreate{CheckpointID: origin, Discard: true}))(t)
	s = w.get(s.ID)
	h.Full.Store(true)
	h.Machine.Kill(s.ExecutionID)
	w.awaitSession(s.ID, "has failed to go back to its start", func(s *catalog.Session) bool {
		return s.Recovering() && s.LastRecovery.Tries > 0 && s.LastRecovery.From == api.FromStart
	})

	elsewhere := testhost.Must(store.Config{Location: t.TempDir()}.Open(ctx))(t)
	defer elsewhere.Close()
	missing := testhost.Must(elsewhere.Put(ctx, strings.NewReader("device state")))(t)
	testhost.Must(w.Catalog.Checkpoints.Update(ctx, project, origin, func(c *catalog.Checkpoint) error {
		c.Snapshot.State = missing
		c.Digest = c.Snapshot.Digest()
		return nil
	}))(t)
	testhost.Must(w.Catalog.Sessions.Update(ctx, project, s.ID, func(s *catalog.Session) error {
		s.Snapshot.State = missing
		return nil
	}))(t)
	w.awaitSession(s.ID, "has gone further back", func(s *catalog.Session) bool { return s.Recovering() && s.LastRecovery.CheckpointID == sound })
	h.Full.Store(false)
	w.awaitSuccessor(s)
	equal(t, "commands", w.work(s.ID), 2)
}
