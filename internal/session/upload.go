package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

const (
	// An upload waits for its forks to start, up to startWait, and then as long again, up to headStart.
	startWait, headStart = time.Minute, 5 * time.Second
	lastUploadRetry      = 15 * time.Second
)

// upload stores the capture of a live fork, trying until that is done or the capture is lost.
//
// Whatever a VM pages from is named by a record throughout: the forks' records keep what the capture
// lies over until the checkpoint's has the capture itself. Each step can be repeated, by the next hostd too.
func (m *Manager) upload(project, id string) {
	m.letForksStart(project, id)
	for wait := firstRetry; ; wait = min(2*wait, lastUploadRetry) {
		err := m.tryUpload(m.ctx, project, id)
		if err == nil || m.Tasks.Closed() {
			return
		}
		m.Tasks.Report("store a live fork's capture", id, err)
		select {
		case <-time.After(wait):
		case <-m.ctx.Done():
			return
		}
	}
}

// letForksStart keeps the hashing from taking the processors that the forks need first.
func (m *Manager) letForksStart(project, id string) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(m.ctx, startWait)
	defer cancel()
	forks, _ := m.waitingForks(ctx, project, id) // at worst, they start more slowly
	for _, s := range forks {
		_, _ = m.Catalog.Sessions.Wait(ctx, project, s.ID, startWait, func(s *catalog.Session) bool { return s.State != starting })
	}
	select {
	case <-time.After(min(time.Since(began), headStart)):
	case <-ctx.Done():
	}
}

func (m *Manager) tryUpload(ctx context.Context, project, id string) error {
	c, err := m.Catalog.Checkpoints.Get(ctx, project, id)
	if api.HasCode(err, api.CodeNotFound) || err == nil && c.Storing == nil {
		return m.Executions.Release(ctx, id)
	}
	// 1. Store the capture, and record that, or its loss.
	if err == nil && c.Durability == api.DurabilityPending {
		c, err = m.storeHeld(ctx, c)
	}
	if err != nil {
		return err
	}
	failpoint.Hit(ctx, PointForkStored)
	// 2. Tell its forks, and then the captures that were taken of them meanwhile.
	if err := m.tellForks(ctx, c); err != nil {
		return err
	}
	if err := m.tellCaptures(ctx, c); err != nil {
		return err
	}
	// 3. Let it go.
	if err := m.Executions.Release(ctx, id); err != nil {
		return err
	}
	if err := m.Checkpoints.EndStoring(ctx, c); err != nil {
		return err
	}
	m.Tasks.Report("delete a capture that has no forks", id, m.Checkpoints.DeleteIfUnused(ctx, project, id, true))
	return nil
}

func (m *Manager) storeHeld(ctx context.Context, c *catalog.Checkpoint) (latest *catalog.Checkpoint, _ error) {
	err := m.pinned(ctx, func() (err error) {
		stored, failure := m.Executions.StoreHold(ctx, c.ID)
		latest, err = m.Catalog.Checkpoints.Update(ctx, c.Project, c.ID, func(c *catalog.Checkpoint) error {
			switch {
			case c.Durability != api.DurabilityPending:
			case failure == nil:
				c.Durability, c.Snapshot.Images = api.DurabilityDurable, stored.Snapshot.Images
				c.Digest, c.ChangedBytes, c.StoredBytes = c.Snapshot.Digest(), stored.ChangedBytes, stored.StoredBytes
			case errors.Is(failure, pager.ErrNotOpen):
				c.Durability = api.DurabilityLost
			default:
				c.Storing.Failures, c.Storing.Cause = c.Storing.Failures+1, failure.Error()
			}
			return nil
		})
		if err == nil && latest.Durability == api.DurabilityPending {
			return failure
		}
		return err
	})
	return latest, err
}

func (m *Manager) waitingForks(ctx context.Context, project, id string) (forks []*catalog.Session, _ error) {
	for s, err := range m.Catalog.Sessions.Select(ctx, catalog.Query{Project: project, HostID: m.HostID}, m.Tasks.PassOver) {
		if err != nil {
			return nil, err
		}
		if holdOf(s) == id {
			forks = append(forks, s)
		}
	}
	return forks, nil
}

func (m *Manager) tellForks(ctx context.Context, c *catalog.Checkpoint) error {
	forks, err := m.waitingForks(ctx, c.Project, c.ID)
	if err == nil && c.InStore() {
		err = m.Executions.Rebase(ctx, c.ID, c.Snapshot.Images) // with no forks left, captures of them may still lie over it
	}
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, s := range forks {
		group.Go(func() error {
			err := m.lockedFirst(ctx, s.Project, s.ID, func(ctx context.Context, s *catalog.Session) error {
				if err := m.learnOutcome(ctx, s); err != nil {
					return err
				}
				m.Tasks.Report("store a crashed session's disk", s.ID, m.salvage(ctx, s))
				return nil
			})
			if api.HasCode(err, api.CodeNotFound) {
				return nil
			}
			return err
		})
	}
	return group.Wait()
}

// tellCaptures has the captures that lie over c keep its images, since c can soon be deleted.
func (m *Manager) tellCaptures(ctx context.Context, c *catalog.Checkpoint) error {
	if !c.InStore() {
		return nil
	}
	held, err := m.Executions.Holds(ctx)
	if err != nil {
		return err
	}
	return m.pinned(ctx, func() error {
		for _, id := range held {
			_, err := m.Catalog.Checkpoints.Update(ctx, c.Project, id, func(later *catalog.Checkpoint) error {
				if later.Storing == nil || later.Storing.Over != c.ID {
					return errNotOver
				}
				later.Storing.Base, later.Storing.Over = c.Snapshot.Images, ""
				return nil
			})
			if err != nil && !errors.Is(err, errNotOver) && !api.HasCode(err, api.CodeNotFound) {
				return err
			}
		}
		return nil
	})
}

var errNotOver = errors.New("it does not lie over that capture")

// adoptUploads carries on with the uploads of the previous hostd, and releases the captures that it did not record.
func (m *Manager) adoptUploads(ctx context.Context) error {
	stray, err := m.Executions.Holds(ctx)
	if err != nil {
		return err
	}
	keep := func(id string) { stray = slices.DeleteFunc(stray, func(held string) bool { return held == id }) }
	for c, err := range m.Catalog.Checkpoints.Select(ctx, catalog.Query{Storing: true}, func(id string, _ error) { keep(id) }) {
		if err != nil {
			return err
		}
		if c.Storing.HostID == m.HostID {
			keep(c.ID)
			m.Tasks.Go(func() { m.upload(c.Project, c.ID) })
		}
	}
	for _, id := range stray {
		m.Tasks.Report("release a capture", id, m.Executions.Release(ctx, id))
	}
	return nil
}
