package drill

import (
	"context"
	"errors"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// tidy removes a drill's temporary objects, each before those that it uses.
func (m *Manager) tidy(ctx context.Context, project, drillID string) error {
	c := m.catalog
	return errors.Join(
		removeAll(ctx, c.Sessions, project, drillID, func(id string) error { return m.sessions.Erase(ctx, project, id) }),
		removeAll(ctx, c.Checkpoints, project, drillID, func(id string) error { return m.sessions.Checkpoints.Delete(ctx, project, id, true) }),
		removeAll(ctx, c.Policies, project, drillID, func(id string) error { return c.Policies.Delete(ctx, project, id, nil) }),
		removeAll(ctx, c.Secrets, project, drillID, func(id string) error { return c.Secrets.Delete(ctx, project, id, nil) }),
		removeAll(ctx, c.Ledgers, project, drillID, func(id string) error { return m.eraseLedger(ctx, project, id) }),
	)
}

// eraseLedger first takes the ledger out of use, which fails if someone has put
// a session of their own in it. Its record goes last, as it leads to the actions.
func (m *Manager) eraseLedger(ctx context.Context, project, id string) error {
	_, err := m.catalog.Ledgers.Update(ctx, project, id, func(l *catalog.Ledger) error {
		l.DeletedAt = l.CreatedAt
		return nil
	})
	if err != nil {
		return err
	}
	if err := m.sessions.Ledger.Erase(ctx, id); err != nil {
		return err
	}
	return m.catalog.Ledgers.Delete(ctx, project, id, nil)
}

func removeAll[T any, P catalog.Record[T]](ctx context.Context, table *catalog.Table[T, P], project, drillID string, remove func(id string) error) (failures error) {
	for record, err := range table.Select(ctx, catalog.Query{Project: project, Labels: map[string]string{api.LabelDrill: drillID}}, nil) {
		if err == nil {
			err = remove(record.Metadata().ID)
		}
		if err != nil && !api.HasCode(err, api.CodeNotFound) {
			failures = errors.Join(failures, fmt.Errorf("a temporary %s of drill %s could not be removed: %w", table.Kind(), drillID, err))
		}
	}
	return failures
}
