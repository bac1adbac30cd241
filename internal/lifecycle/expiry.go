package lifecycle

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

// expiryRetry is the wait after an expiry that could not save the session.
const expiryRetry = time.Minute

// scheduleExpiry sets, moves or cancels the timer for a session's ttl.
func (m *Manager) scheduleExpiry(s *catalog.Session) {
	if s.TTL == "" || !s.Alive() || s.HostID != m.HostID {
		m.cancelExpiry(s.ID)
		return
	}
	m.expireIn(time.Until(s.CreatedAt.Add(s.TTL.Value())), s.Project, s.ID)
}

func (m *Manager) cancelExpiry(id string) {
	if timer, ok := m.expiries.LoadAndDelete(id); ok {
		timer.(*time.Timer).Stop()
	}
}

func (m *Manager) expireIn(wait time.Duration, project, id string) {
	earlier, ok := m.expiries.Swap(id, time.AfterFunc(wait, func() {
		err := m.expire(project, id)
		if err != nil && m.ctx.Err() == nil && !isAway(err) && !api.HasCode(err, api.CodeNotFound) {
			m.report("expire a session", id, err)
			m.expireIn(expiryRetry, project, id)
		}
	}))
	if ok {
		earlier.(*time.Timer).Stop()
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
