package session

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// expire ends a session whose time is up, as deleting it would, but keeps its
// record, so that Terraform does not make it again.
func (m *Manager) expire(project, id string) error {
	due := func(s *catalog.Session) bool { return hasExpired(s, time.Now()) }
	how := ending{why: "expired", due: due, record: func(ctx context.Context, s *catalog.Session) error {
		return m.advance(ctx, s, Expire, func(s *catalog.Session) {
			s.Epoch, s.Error, s.ExpiredAt = s.Epoch+1, nil, time.Now().UTC()
			s.RecoveryPointAt = time.Time{}
			s.Snapshot, s.Marks, s.Rewind, s.Unsalvaged = snapshot.Snapshot{}, nil, false, false
		})
	}}
	return m.end(m.ctx, project, id, how, func(_ context.Context, s *catalog.Session) error {
		m.setTimers(s) // its ttl may have been raised
		return nil
	})
}
