package session

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// An automatic recovery has three steps, each of which the record shows, so that any host can take the next:
//
//  1. The loss is noted, and the session is crashed: by recordCrash on its own host, or by TakeOver.
//  2. Its state is chosen: by salvage, which first puts its disk in the trash, or by TakeOver.
//  3. A repair starts it, and tries again if that fails.

const (
	// maxFailures is how many crashes and failed starts in a row are made up for.
	maxFailures = 5
	// steadyAfter is how long an execution must have run for its crash to count as a first one.
	steadyAfter = 10 * time.Minute
	// lastRecoveryRetry bounds the wait between two starts.
	lastRecoveryRetry = 30 * time.Second
)

func recoveryIsDue(s *catalog.Session, now time.Time) bool {
	if s.State == suspended {
		return resumesItself(s) && (s.Error == nil || retriesResume(s) && !now.Before(s.FailedResume.NextAt))
	}
	return s.Recovering() && s.State == crashed && !now.Before(s.LastRecovery.NextAt)
}

// backOff is the time of the try that follows some that failed. The first is at once.
func backOff(tries int) time.Time {
	if tries == 0 {
		return time.Time{}
	}
	return time.Now().UTC().Add(min(firstRetry<<min(tries-1, 8), lastRecoveryRetry))
}

// noteLoss is step 1. It leaves a manual session alone.
func noteLoss(s *catalog.Session, cause api.Loss) {
	if !s.Automatic() {
		return
	}
	r := &catalog.LastRecovery{Cause: cause, HostID: s.HostID, NoticedAt: time.Now().UTC()}
	if cause == api.LossCrash {
		if s.LastRecovery != nil && s.LastRecovery.RecoveredAt.Equal(s.ServedAt) && time.Since(s.ServedAt) < steadyAfter {
			r.Failures = s.LastRecovery.Failures
		}
		r.NextAt = backOff(r.Failures)
		r.Failures++
	}
	s.LastRecovery = r
	giveUpIfLooping(s)
}

// noteFailedStart is for a session whose Error says why. A lack of room, of etcd or of the store is waited out for ever.
func noteFailedStart(s *catalog.Session, err error) {
	r := s.LastRecovery
	r.RecoveredAt = time.Time{}
	r.Tries++
	r.NextAt = backOff(r.Tries)
	if countsAsFailure(err) {
		r.Failures++
	}
	giveUpIfLooping(s)
	if s.Recovering() {
		s.Error.Detail = "its automatic recovery will be tried again: " + s.Error.Detail
	}
}

func countsAsFailure(err error) bool {
	return execution.IsFault(err) || store.IsDamage(err) || api.HasCode(err, api.CodeGuestFailed) || api.HasCode(err, api.CodeDamaged)
}

func giveUpIfLooping(s *catalog.Session) {
	if s.LastRecovery.Failures > maxFailures {
		s.CallOffRecovery()
		s.Error.Detail = fmt.Sprintf("automatic recovery gave up after %d crashes or failed starts in a row, so resume it or roll it back: %s", maxFailures+1, s.Error.Detail)
	}
}

// noteServing ends the recovery, if there is one.
func noteServing(s *catalog.Session) {
	s.ServedAt, s.FailedResume = time.Now().UTC(), nil
	if s.Recovering() {
		s.LastRecovery.RecoveredAt = s.ServedAt
	}
}

// chooseState hashes every byte only once the quick check has been seen not to suffice.
func (m *Manager) chooseState(ctx context.Context, s *catalog.Session) (*catalog.Checkpoint, error) {
	mode := api.VerifyQuick
	if r := s.LastRecovery; s.Recovering() && (r.Failures > 1 || r.Failures > 0 && r.Cause != api.LossCrash) {
		mode = api.VerifyFull
	}
	return m.Checkpoints.ToResume(ctx, s, mode)
}

// goBack is step 2, given what chooseState returned.
func goBack(s *catalog.Session, c *catalog.Checkpoint) {
	from, id, at := api.FromStart, "", s.ServedAt
	s.RewindTo(s.Snapshot, s.Marks)
	if c != nil {
		from, id, at = api.FromCheckpoint, c.ID, c.CreatedAt
		s.RewindTo(c.Snapshot, c.Marks)
		s.ParentID = c.ID
		if c.Automatic {
			s.ParentID = c.ParentID // the point will soon be gone
		}
	}
	if ledger.WasStaged(s.Marks) {
		s.SetWrites(api.WritesStaged) // as in a rollback: its guest takes its writes for proposals
	}
	s.Epoch++
	if r := s.LastRecovery; s.Recovering() {
		r.From, r.CheckpointID, r.LostMillis = from, id, max(0, r.NoticedAt.Sub(cmp.Or(at, s.CreatedAt)).Milliseconds())
	}
}

// rewindCrashed is salvage for a session that is recovering. It reports false, having done
// nothing, if the session keeps no state newer than its start: its disk is then worth more.
func (m *Manager) rewindCrashed(ctx context.Context, s *catalog.Session, remains execution.Remains) (bool, error) {
	c, err := m.chooseState(ctx, s)
	if err != nil || c == nil && s.CheckpointEvery == "" {
		return false, err
	}
	// The disk may have files that are newer than c, which its owner can still get at.
	diskID := ""
	disk, err := remains.Salvage(ctx, s.Snapshot.Disk)
	switch {
	case err == nil:
		if diskID, err = m.trashDisk(ctx, s, disk); err != nil {
			return false, err
		}
	case execution.DiskIsLost(err):
		m.Tasks.Log.Warn("a session is recovered without the disk that it crashed with", "session", s.ID, "cause", err)
	default:
		return false, fmt.Errorf("store the disk that it crashed with: %w", err)
	}
	return true, m.update(ctx, s, func(s *catalog.Session) {
		goBack(s, c)
		if s.Recovering() {
			s.LastRecovery.DiskCheckpointID = diskID
		}
	})
}

// trashDisk keeps a crashed session's disk as a checkpoint in the trash, and returns its ID.
func (m *Manager) trashDisk(ctx context.Context, s *catalog.Session, disk store.Image) (string, error) {
	marks, err := m.Ledger.Marks(ctx, s)
	if err != nil {
		return "", err
	}
	if marks, err = ledger.WithoutMemory(marks); err != nil {
		return "", err
	}
	kept, err := m.Checkpoints.CreateInTrash(ctx, api.NewName("before-recovery-"), s, snapshot.Captured{Snapshot: diskOnly(s.Snapshot, disk), Marks: marks})
	if err != nil {
		return "", err
	}
	return kept.ID, nil
}

// prepareRecovery comes before each start of a session that is recovering, and can be repeated.
func (m *Manager) prepareRecovery(ctx context.Context, s *catalog.Session) error {
	r := s.LastRecovery
	if r.Cause == api.LossHost {
		if err := m.endLostWork(ctx, s.ID, r.HostID); err != nil {
			return err
		}
	}
	if r.Tries == 0 || s.State != crashed || s.AwaitsStore() {
		return nil
	}
	// The start that failed may have met damage. Or the store may be down, or lack a key, which a
	// launch can only report as its guest's failure. Found here, that does not count towards giving up.
	return m.pinnedFor(ctx, s, func() error {
		c, err := m.chooseState(ctx, s)
		if err != nil || c == nil {
			return err
		}
		return m.update(ctx, s, func(s *catalog.Session) { goBack(s, c) })
	})
}

// awaitRecovery asks for a repair when the next start will be due.
func (m *Manager) awaitRecovery(s *catalog.Session) {
	var due time.Time
	switch {
	case s.HostID != m.HostID:
		return
	case s.State == suspended && retriesResume(s):
		due = s.FailedResume.NextAt
	case s.Recovering():
		due = s.LastRecovery.NextAt
	}
	if wait := time.Until(due); wait > 0 {
		m.repairs.add(s.Project, s.ID, wait)
	}
}

func errRecovering(s *catalog.Session) error {
	why := "its host or its VM was lost"
	if s.Error != nil {
		why = s.Error.Detail
	}
	return api.Errorf(api.CodeUnavailable, "session %q is being recovered, so try again: %s", s.Name, why)
}
