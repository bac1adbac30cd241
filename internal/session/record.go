package session

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
)

// With an Event after them, these failpoints make the write of that event time out:
// before etcd has it, or after.
const (
	PointRefused    = "refused."
	PointUnanswered = "unanswered."
)

// update changes a session's record, but not its state.
func (m *Manager) update(ctx context.Context, s *catalog.Session, change func(*catalog.Session)) error {
	return m.updateWith(ctx, s, func(s *catalog.Session, _ catalog.SaveFunc) { change(s) })
}

func (m *Manager) updateWith(ctx context.Context, s *catalog.Session, change func(*catalog.Session, catalog.SaveFunc)) error {
	return m.write(ctx, s, func(s *catalog.Session, save catalog.SaveFunc) Event {
		change(s, save)
		return ""
	})
}

// advance records an event, together with change, which may be nil.
func (m *Manager) advance(ctx context.Context, s *catalog.Session, event Event, change func(*catalog.Session)) error {
	return m.write(ctx, s, func(s *catalog.Session, _ catalog.SaveFunc) Event {
		if change != nil {
			change(s)
		}
		return event
	})
}

// write changes a session's record, and s with it. change returns the event that
// it stands for, if any. write goes ahead while hostd stops, since it
// records what has already happened.
func (m *Manager) write(ctx context.Context, s *catalog.Session, change func(*catalog.Session, catalog.SaveFunc) Event) error {
	var event Event
	updated, err := m.Catalog.Sessions.UpdateWith(context.WithoutCancel(ctx), s.Project, s.ID, func(latest *catalog.Session, save catalog.SaveFunc) error {
		if latest.HostID != m.HostID {
			return awayError{catalog.Moved(latest)}
		}
		if latest.Epoch != s.Epoch {
			return awayError{api.Errorf(api.CodeUnavailable, "session %q has had another execution meanwhile: try again", s.Name)}
		}
		event = change(latest, save)
		switch {
		case event == "":
			return nil
		case failpoint.Fails(PointRefused + string(event)):
			return errInjected
		}
		return Apply(latest, event)
	})
	if err == nil && failpoint.Fails(PointUnanswered+string(event)) {
		err = errInjected
	}
	if err == nil {
		*s = *updated
	}
	m.repairIfUnsure(s, err)
	return err
}

var errInjected = api.Errorf(api.CodeUnavailable, "etcd: a failpoint stands for a time-out")

// resting is the event for a session that is left with no VM.
func resting(s *catalog.Session) Event {
	if s.Snapshot.Live() && !s.Unsalvaged {
		return Rest
	}
	return Crash
}
