package lifecycle

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// EraseSession purges a temporary session along with what would outlast it: the
// note of its last policy, and of a rollback whose request ID was the session's ID.
func (m *Manager) EraseSession(ctx context.Context, project, id string) error {
	if _, err := m.UpdateSession(ctx, project, id, api.SessionUpdate{PolicyID: new("")}); err != nil {
		return err
	}
	if err := m.Catalog.Remove(ctx, rollbackKey(project, id)); err != nil {
		return err
	}
	return m.DeleteSession(ctx, project, id, true)
}
