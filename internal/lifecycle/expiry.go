package lifecycle

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

// scheduleExpiry has a session looked at when its ttl ends.
func (m *Manager) scheduleExpiry(s *catalog.Session) {
	if s.TTL != "" && s.Alive() && s.HostID == m.HostID {
		m.repairs.add(s.Project, s.ID, time.Until(s.CreatedAt.Add(s.TTL.Value())))
	}
}

// expire ends a session whose time is up, as deleting it would, but keeps its
// record, so that Terraform does not make it again.
func (m *Manager) expire(project, id string) error {
	how := ending{why: "expired", due: hasExpired, record: func(ctx context.Context, s *catalog.Session) error {
		return m.advance(ctx, s, session.Expire, func(s *catalog.Session) {
			s.Epoch, s.Error = s.Epoch+1, nil
			s.Snapshot, s.Marks, s.Rewind, s.Unsalvaged = catalog.Snapshot{}, nil, false, false
		})
	}}
	return m.end(m.ctx, project, id, how, func(_ context.Context, s *catalog.Session) error {
		m.scheduleExpiry(s) // its ttl may have been raised
		return nil
	})
}

func hasExpired(s *catalog.Session) bool {
	return s.TTL != "" && s.Alive() && time.Since(s.CreatedAt) >= s.TTL.Value()
}
