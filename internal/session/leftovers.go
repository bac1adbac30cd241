package session

import (
	"context"
	"errors"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// These start the catalog's unnamed records that outlast a session. Each ends in PROJECT/ID.
const (
	// deletedPrefix marks a session whose deletion has begun, and may have left records behind.
	deletedPrefix = "deleted-sessions/"
	// LastPolicyPrefix keeps a deleted session's policy, for its forks to inherit.
	LastPolicyPrefix = "last-policies/"
	// RollbackPrefix keeps each rollback, so that its request is not done twice.
	RollbackPrefix = "restores/"
)

func removeLeftovers(ctx context.Context, c *catalog.Catalog, project, id string) error {
	if err := c.DeleteExecsOf(ctx, project, id); err != nil {
		return err
	}
	return c.RemoveLogs(ctx, id, deletedPrefix+project+"/"+id)
}

// forget is removeLeftovers for a session whose marks the ledger may still have.
func forget(ctx context.Context, c *catalog.Catalog, actions *ledger.Ledger, project, id string) error {
	if err := actions.Forget(ctx, &catalog.Session{Meta: catalog.Meta{Project: project, ID: id}}); err != nil {
		return err
	}
	return removeLeftovers(ctx, c, project, id)
}

// ForgetDamaged cleans up after a session whose record could not be read, and has been deleted.
func (m *Manager) ForgetDamaged(ctx context.Context, project, id string) error {
	m.repairs.add(project, id, 0)
	return forget(ctx, m.Catalog, m.Ledger, project, id)
}

// FinishDeletions removes the records that a deletion cut short has left.
func FinishDeletions(ctx context.Context, c *catalog.Catalog, actions *ledger.Ledger) error {
	begun, failures := c.Keys(ctx, deletedPrefix)
	for _, key := range begun {
		project, id, _ := strings.Cut(key, "/")
		_, err := c.Sessions.Get(ctx, project, id)
		if api.HasCode(err, api.CodeNotFound) {
			err = forget(ctx, c, actions, project, id)
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// MarkDeleted has FinishDeletions clean up after a session, once its record has gone.
func MarkDeleted(s *catalog.Session, save catalog.SaveFunc) {
	save(deletedPrefix+s.Project+"/"+s.ID, struct{}{})
	if s.PolicyID != "" {
		save(lastPolicyKey(s.Project, s.ID), s.PolicyID)
	}
}
