package session

import (
	"context"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// A liveFork is one request for forks of a session.
type liveFork struct {
	*Manager
	project string
	each    []api.SessionCreate
	request catalog.Request

	checkpoint *catalog.Checkpoint
	// holdsCapture is true if this very request has left the capture with the pager.
	holdsCapture bool
}

// Fork captures a session, and records forks that start from the capture before it is stored: see upload.go.
// It stops at the first fork that is refused, and fails only if there are none. The caller's leaving does not stop it.
func (m *Manager) Fork(ctx context.Context, project, ref string, create api.ForkCreate, request catalog.Request) (forks api.Forks, err error) {
	f := &liveFork{Manager: m, project: project, each: create.Each(), request: request}
	err = m.locked(ctx, project, ref, func(ctx context.Context, s *catalog.Session) (err error) {
		// A retry may have waited for the lock behind its own first attempt.
		f.checkpoint, err = m.Catalog.Checkpoints.Replay(ctx, project, request)
		if f.checkpoint != nil || err != nil {
			return err
		}
		meta := m.Catalog.Checkpoints.NewMeta(project, api.Naming{Name: api.NewName("fork-")})
		err = f.captureSource(ctx, s, meta)
		if f.holdsCapture {
			// It comes after the forks, so that it finds them all. With no record, it only releases the capture.
			defer m.Tasks.Go(func() { m.upload(project, meta.ID) })
		}
		if err != nil {
			return err
		}
		failpoint.Hit(ctx, PointForkCaptured)
		m.Tasks.Report("note a session's latest checkpoint", s.ID, m.update(ctx, s, func(s *catalog.Session) { s.ParentID = f.checkpoint.ID }))
		forks, err = f.createAll(ctx)
		if err != nil {
			m.Tasks.Report("delete a capture that has no forks", meta.ID, m.Checkpoints.DeleteIfUnused(ctx, project, meta.ID, true))
		}
		return err
	})
	if api.HasCode(err, api.CodeNotFound) && f.checkpoint == nil {
		// The session may have been deleted since the first attempt.
		if earlier, _ := m.Catalog.Checkpoints.Replay(ctx, project, request); earlier != nil {
			f.checkpoint, err = earlier, nil
		}
	}
	if err != nil || len(forks.Sessions) > 0 {
		return forks, err
	}
	return f.createAll(ctx)
}

func (f *liveFork) captureSource(ctx context.Context, s *catalog.Session, meta catalog.Meta) error {
	if err := usable(s); err != nil {
		return err
	}
	if name := f.each[0].Name; name != "" {
		if err := f.Catalog.Sessions.CheckName(ctx, f.project, name); err != nil {
			return err
		}
	}
	if err := f.Catalog.CheckStorage(ctx, f.project, "it can have no new fork"); err != nil {
		return err
	}
	if err := f.holdOrStore(ctx, s, meta); err != nil {
		return fmt.Errorf("session %q could not be captured: %w", s.Name, err)
	}
	return nil
}

// holdOrStore makes an ordinary checkpoint of a session at rest, for forks from its disk, or if the pager cannot hold its capture.
func (f *liveFork) holdOrStore(ctx context.Context, s *catalog.Session, meta catalog.Meta) error {
	var storing *catalog.Storing
	record := func(state snapshot.Captured) (err error) {
		f.checkpoint, err = f.Checkpoints.CreateForForks(ctx, meta, s, state, storing, f.request)
		return err
	}
	v := f.vmOf(s.ID)
	if v == nil {
		return f.captureResting(ctx, s, record)
	}
	if f.each[0].FromDisk {
		f.syncFiles(ctx, s)
		return f.capture(ctx, s, record)
	}
	paused, err := v.Pause()
	if err != nil {
		return err
	}
	paused.Resume()
	state, err := paused.Hold(ctx, meta.ID)
	if err != nil {
		f.Tasks.Log.Warn("a live fork waits for the store, as the pager cannot hold its capture", "session", s.ID, "cause", err)
		f.Tasks.Report("release a capture", meta.ID, f.Executions.Release(f.ctx, meta.ID))
		return f.storeAndCommit(ctx, s, paused, record)
	}
	f.holdsCapture = true
	failpoint.Hit(ctx, PointForkHeld)
	storing = &catalog.Storing{HostID: f.HostID}
	if s.AwaitsStore() {
		storing.Over = s.CheckpointID
	}
	// The record keeps from collection what the capture lies over.
	state.Snapshot.Images = s.Snapshot.Images
	if !s.Snapshot.Live() {
		state.Snapshot.State = store.Zero(1) // the session booted, but its forks must not
	}
	return f.pinned(ctx, func() error { return record(state) })
}

func (f *liveFork) createAll(ctx context.Context) (api.Forks, error) {
	forks := api.Forks{CheckpointID: f.checkpoint.ID}
	for i, create := range f.each {
		s, err := f.createOne(ctx, i, create)
		if err != nil && i == 0 {
			return forks, err
		}
		if err != nil {
			forks.Refusal = api.ToProblem(err)
			break
		}
		forks.Sessions = append(forks.Sessions, s.View())
	}
	return forks, nil
}

// createOne makes an ordinary fork, once the capture is stored, of any that an earlier attempt did not get to.
func (f *liveFork) createOne(ctx context.Context, i int, create api.SessionCreate) (*catalog.Session, error) {
	request := f.request
	if request.Key != "" {
		request.Key = fmt.Sprintf("%s\n%d", request.Key, i) // no header has a line break
	}
	create.CheckpointID = f.checkpoint.ID
	if !f.holdsCapture {
		if earlier, err := f.Catalog.Sessions.Replay(ctx, f.project, request); earlier != nil || err != nil {
			return earlier, err
		}
		return f.create(ctx, f.project, create, request, f.fromCheckpoint, f.Catalog.CreateLiveFork)
	}
	return f.create(ctx, f.project, create, request, func(ctx context.Context, s *catalog.Session, create api.SessionCreate) error {
		err := f.descend(ctx, s, f.checkpoint, create)
		s.Durability = api.DurabilityPending
		return err
	}, f.Catalog.CreateLiveFork)
}
