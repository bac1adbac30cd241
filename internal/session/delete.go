package session

import (
	"context"
	"errors"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// Delete ends a session and removes its record.
func (m *Manager) Delete(ctx context.Context, project, ref string, purge bool) error {
	return m.deleteAs(ctx, project, ref, ending{purge: purge, due: func(*catalog.Session) bool { return true }, why: "was deleted"})
}

var errNotDue = errors.New("its deletion is no longer due")

// deleteAs supplies how.record. It fails with errNotDue if an update spares the session once the deletion has begun.
func (m *Manager) deleteAs(ctx context.Context, project, ref string, how ending) error {
	how.record = func(ctx context.Context, s *catalog.Session) error { return m.deleteRecord(ctx, s, how.due) }
	return m.end(ctx, project, ref, how, func(ctx context.Context, s *catalog.Session) error {
		if how.due(s) {
			m.removeLogs(s.ID)
			m.Tasks.Report("remove a session's leftovers", s.ID, removeLeftovers(ctx, m.Catalog, project, s.ID))
		}
		return nil
	})
}

func (m *Manager) deleteRecord(ctx context.Context, s *catalog.Session, due func(*catalog.Session) bool) error {
	err := m.updateWith(ctx, s, MarkDeleted)
	// Deleting is how a full etcd gets room, so it goes ahead without these. A fork
	// then inherits no policy, and a crash just now leaves a few keys behind.
	if err != nil && !catalog.IsFull(err) {
		return err
	}
	return m.Catalog.Sessions.Delete(ctx, s.Project, s.ID, func(latest *catalog.Session) error {
		if latest.HostID != m.HostID {
			return catalog.Moved(latest)
		}
		// An update takes no lock, and goes by the clock of whichever host it reaches.
		if !due(latest) {
			return errNotDue
		}
		return nil
	})
}

// Erase purges a temporary session along with what would outlast it: the
// note of its last policy, and of a rollback whose request ID was the session's ID.
func (m *Manager) Erase(ctx context.Context, project, id string) error {
	if _, err := m.Update(ctx, project, id, api.SessionUpdate{PolicyID: new("")}); err != nil {
		return err
	}
	if err := m.Catalog.Remove(ctx, rollbackKey(project, id)); err != nil {
		return err
	}
	return m.Delete(ctx, project, id, true)
}
