package failover_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session/sessiontest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func TestOnlyAutomaticSessionsLeaveALostHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, nil)
	lost := w.hosts[0] // it started first, so it is the runner
	manual, s, resting := w.create(lost, api.SessionCreate{}), w.create(lost, api.SessionCreate{Protection: automatic}), w.create(lost, api.SessionCreate{Protection: automatic})
	testhost.Must(lost.sessions().Update(t.Context(), project, resting.ID, api.SessionUpdate{DesiredState: new(api.DesiredSuspended)}))(t)
	point := w.workToPoint(s.ID)
	unpin := testhost.Must(w.Catalog.Pin(t.Context(), lost.ID+"/"+s.ID))(t) // as a capture under way has
	defer unpin()
	lost.link.Cut()

	now := w.awaitSuccessor(s)
	equal(t, "its host", now.HostID, w.hosts[1].ID)
	equal(t, "the recovery", fmt.Sprint(now.LastRecovery.Cause, " ", now.LastRecovery.CheckpointID), "host_lost "+point.ID)
	equal(t, "commands", w.work(s.ID), 2)
	pins := testhost.Must(w.Catalog.Etcd.Get(t.Context(), catalog.PinPrefix+lost.ID+"/"+s.ID, clientv3.WithPrefix()))(t)
	equal(t, "its pins on the lost host", pins.Count, 0)
	moved := w.awaitSession(resting.ID, "has moved", func(s *catalog.Session) bool { return s.HostID != lost.ID })
	equal(t, "the suspended session", moved.State, api.SessionSuspended)
	w.await("only the automatic VM is fenced", func() bool {
		return slices.Contains(lost.VMs(), sessiontest.VM{ID: manual.ExecutionID}) &&
			slices.ContainsFunc(lost.VMs(), func(vm sessiontest.VM) bool { return vm.ID == s.ExecutionID && vm.Fenced })
	})

	lost.link.Mend()
	w.await("the old VM is gone", func() bool { return len(lost.VMs()) == 1 })
	equal(t, "the manual session's execution", w.get(manual.ID).ExecutionID, manual.ExecutionID)
	equal(t, "the host's state", testhost.Must(lost.sessions().Cluster.Find(t.Context(), lost.ID))(t).State, api.HostActive)
}

func TestSessionStaysWhileMostHostsAreDown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 3, nil)
	s := w.create(w.hosts[1], api.SessionCreate{Protection: automatic})
	// One after the other, since the first to go must not be the one with the session.
	w.hosts[2].kill()
	w.await("that host is down", func() bool {
		return !testhost.Must(w.hosts[0].sessions().Cluster.Find(t.Context(), w.hosts[2].ID))(t).Up
	})
	w.hosts[1].kill()
	w.awaitWaiting(s.ID, "most of the hosts")
	w.start(w.hosts[2])
	equal(t, "troubles once it is recovered", len(w.awaitSuccessor(s).View().Troubles), 0)
}

func TestStoppedHostIsAwaited(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, func(c *sessiontest.Cluster) { c.Lease = cluster.Lease }) // it needs its lease to leave word
	s := w.create(w.hosts[1], api.SessionCreate{Protection: automatic})
	w.hosts[1].Stop()
	w.awaitWaiting(s.ID, "told to stop")
	w.start(w.hosts[1])
	back := w.awaitSession(s.ID, "has no trouble", func(s *catalog.Session) bool { return s.RecoveryTrouble == nil })
	equal(t, "its execution", back.ExecutionID, s.ExecutionID)
}

func TestSessionMadeAutomaticBehindItsHostsBackIsNotTaken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, nil)
	runner, other := w.hosts[0], w.hosts[1]
	s := w.create(other, api.SessionCreate{})
	other.link.Cut()
	testhost.Must(runner.sessions().Update(t.Context(), project, s.ID, api.SessionUpdate{Recovery: new(api.RecoveryAutomatic)}))(t)
	w.awaitWaiting(s.ID, "had not learnt")
	other.link.Mend()
	known := w.awaitSession(s.ID, "is known to be automatic", func(s *catalog.Session) bool { return s.Fences })
	equal(t, "its execution", known.ExecutionID, s.ExecutionID)
	other.link.Cut()
	equal(t, "its host", w.awaitSuccessor(s).HostID, runner.ID)
}

func TestRecoveryWaitsForRoomAndOutlivesItsRunner(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 4, nil)
	s := w.create(w.hosts[3], api.SessionCreate{Protection: automatic})
	w.workToPoint(s.ID)
	for _, h := range w.hosts {
		h.Full.Store(true)
	}
	w.hosts[3].kill()
	w.awaitSession(s.ID, "says why it cannot start", func(s *catalog.Session) bool {
		return s.Error != nil && strings.Contains(s.Error.Detail, "will be tried again") && strings.Contains(s.Error.Detail, "it is full")
	})
	w.hostOf(s.ID).kill()
	for _, h := range w.hosts {
		h.Full.Store(false)
	}
	equal(t, "the lost host", w.awaitSuccessor(s).LastRecovery.HostID, w.hosts[3].ID)
	equal(t, "commands", w.work(s.ID), 2)
}

func TestRecoveryPassesOverDamageAndAbandonedTimelines(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, nil)
	h := w.hosts[0]
	s := w.create(h, api.SessionCreate{Protection: automatic})
	sound, damaged := w.workToPoint(s.ID), w.workToPoint(s.ID)
	elsewhere := testhost.Must(store.Config{Location: t.TempDir()}.Open(t.Context()))(t)
	defer elsewhere.Close()
	missing := testhost.Must(elsewhere.Put(t.Context(), strings.NewReader("device state")))(t)
	testhost.Must(w.Catalog.Checkpoints.Update(t.Context(), project, damaged.ID, func(c *catalog.Checkpoint) error {
		c.Snapshot.State = missing
		return nil
	}))(t)
	h.Machine.Kill(s.ExecutionID)
	s = w.awaitSuccessor(s)
	equal(t, "the point", s.LastRecovery.CheckpointID, sound.ID)
	disk := testhost.Must(w.Catalog.Checkpoints.Get(t.Context(), project, s.LastRecovery.DiskCheckpointID))(t)
	equal(t, "the disk in the trash", fmt.Sprint(sessiontest.CountOf(disk.Snapshot), disk.DiskOnly, !disk.DeletedAt.IsZero()), "2 true true")

	early := testhost.Must(h.sessions().Checkpoint(t.Context(), project, api.CheckpointCreate{SessionID: s.ID}, catalog.Request{}))(t)
	w.workToPoint(s.ID)
	h.StoreIsDown.Store(true) // so that the next execution has no point of its own
	testhost.Must(h.sessions().Rollback(t.Context(), project, s.ID, "test", api.RestoreCreate{CheckpointID: early.ID, Discard: true}))(t)
	s = w.get(s.ID)
	h.Machine.Kill(s.ExecutionID)
	equal(t, "after the rollback, from", w.awaitSuccessor(s).LastRecovery.From, api.FromStart)
	equal(t, "commands", w.work(s.ID), 2)
}

func TestCrashLoopEndsWithTheDiskKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, nil)
	s := w.create(w.hosts[0], api.SessionCreate{Protection: api.Protection{Recovery: api.RecoveryAutomatic}})
	for crashes := int64(1); crashes <= 5; crashes++ {
		equal(t, "commands", w.work(s.ID), crashes) // with no checkpoints, it boots from its disk
		w.hosts[0].Machine.Kill(s.ExecutionID)
		s = w.awaitSuccessor(s)
	}
	w.work(s.ID)
	w.hosts[0].Machine.Kill(s.ExecutionID)
	s = w.awaitSession(s.ID, "is given up", func(s *catalog.Session) bool { return s.State == api.SessionCrashed && !s.Unsalvaged })
	if s.Recovering() || !strings.Contains(s.Error.Detail, "gave up") || sessiontest.CountOf(s.Snapshot) != 6 {
		t.Errorf("it is left with %+v, %d commands and the error %q", s.LastRecovery, sessiontest.CountOf(s.Snapshot), s.Error.Detail)
	}
}

func TestFailingPointsAreShownUntilOneIsTaken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, nil)
	h := w.hosts[0]
	h.StoreIsDown.Store(true)
	s := w.create(h, api.SessionCreate{Protection: automatic})
	failing := w.awaitSession(s.ID, "shows the failure", func(s *catalog.Session) bool { return len(s.View().Troubles) > 0 }).View().Troubles[0]
	if failing.Code != api.TroubleRecoveryPointFailed || !strings.Contains(failing.Detail, "the store is down") {
		t.Errorf("it shows %+v", failing)
	}
	if since := time.Since(s.ServedAt); h.sessions().Unprotected() < since-time.Millisecond {
		t.Errorf("all its work, of %s, is unprotected, but the metric is %s", since, h.sessions().Unprotected())
	}
	h.StoreIsDown.Store(false)
	w.awaitSession(s.ID, "is mended", func(s *catalog.Session) bool { return s.RecoveryTrouble == nil && !s.RecoveryPointAt.IsZero() })
}

func TestAnOldHostCannotReadAnAutomaticSession(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, nil)
	s := w.create(w.hosts[0], api.SessionCreate{})
	for _, c := range []struct {
		recovery api.Recovery
		format   string
	}{{api.RecoveryAutomatic, `{"format":2,`}, {api.RecoveryManual, `{"format":1,`}} {
		testhost.Must(w.hosts[0].sessions().Update(t.Context(), project, s.ID, api.SessionUpdate{Recovery: &c.recovery}))(t)
		stored := testhost.Must(w.Catalog.Etcd.Get(t.Context(), w.Catalog.Sessions.Key(project, s.ID)))(t).Kvs[0].Value
		equal(t, "the envelope of one that is "+string(c.recovery), string(stored[:len(c.format)]), c.format)
	}
}
