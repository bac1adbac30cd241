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
	return c.Remove(ctx, deletedPrefix+project+"/"+id)
}

// FinishDeletions removes the records that a deletion cut short has left.
func FinishDeletions(ctx context.Context, c *catalog.Catalog, actions *ledger.Ledger) error {
	begun, failures := c.Keys(ctx, deletedPrefix)
	for _, key := range begun {
		var s catalog.Session
		s.Project, s.ID, _ = strings.Cut(key, "/")
		_, err := c.Sessions.Get(ctx, s.Project, s.ID)
		if api.HasCode(err, api.CodeNotFound) {
			err = actions.Forget(ctx, &s)
			if err == nil {
				err = removeLeftovers(ctx, c, s.Project, s.ID)
			}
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
