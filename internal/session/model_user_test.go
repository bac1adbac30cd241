package session_test

import (
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session/sessiontest"
)

// A user makes requests of one session at a time, and knows what its guest's count may be.
type user struct {
	*storm
	random      *rand.Rand
	id          string
	checkpoints []*catalog.Checkpoint
	// count is the guest's, unless it is one of maybe: a rollback that failed can take effect all the same.
	count int64
	maybe []int64
	// lossesSeen is storm.losses from before the count was last known.
	lossesSeen int64
}

// host returns the hostd that a request reaches, as the API's forwarding would find it.
func (u *user) host(wake bool) (*session.Manager, error) {
	d := u.hosts[u.random.IntN(len(u.hosts))].Hostd()
	if d != nil && u.id != "" {
		id, err := d.Sessions.Locate(u.t.Context(), sessiontest.Project, u.id, wake)
		if err != nil {
			return nil, err
		}
		d = u.hosts[slices.IndexFunc(u.hosts, func(h *sessiontest.Host) bool { return h.ID == id })].Hostd()
	}
	if d == nil {
		return nil, errors.New("its hostd is not running")
	}
	return d.Sessions, nil
}

func (u *user) request() {
	choices := []struct {
		name string
		do   func(*session.Manager) error
	}{
		{"command", u.command}, {"command", u.command}, {"command", u.command}, {"command", u.command}, {"command", u.command},
		{"suspend", u.desire(api.DesiredSuspended)}, {"resume", u.desire(api.DesiredActive)}, {"resume", u.desire(api.DesiredActive)},
		{"checkpoint", u.checkpoint}, {"checkpoint", u.checkpoint}, {"rollback", u.rollBack}, {"rollback", u.rollBack},
		{"idle time-out", u.update(api.SessionUpdate{IdleTimeout: new(api.Duration("1ms"))})},
		{"deadline", u.update(api.SessionUpdate{DeadlineIn: new(api.Duration("1ms")), OnDeadline: new([]api.OnDeadline{api.DeadlineSuspend, api.DeadlinePause}[u.random.IntN(2)])})},
		{"reboot", u.update(api.SessionUpdate{DesiredState: new(api.DesiredActive), Reboot: true})},
		{"end", u.end},
	}
	choice := choices[u.random.IntN(len(choices))]
	if u.id == "" {
		choice.name, choice.do = "create", u.create
	}
	m, err := u.host(choice.name == "command")
	if err == nil {
		err = choice.do(m)
	}
	u.note(choice.name, err)
}

func (u *user) create(m *session.Manager) error {
	create, count := api.SessionCreate{TemplateID: u.TemplateID}, int64(0)
	if len(u.checkpoints) > 0 {
		c := u.checkpoints[u.random.IntN(len(u.checkpoints))]
		create, count = api.SessionCreate{CheckpointID: c.ID}, sessiontest.CountOf(c.Snapshot)
	}
	losses := u.losses.Load()
	s, err := m.Create(u.t.Context(), sessiontest.Project, create, catalog.Request{})
	if err == nil {
		u.id, u.count, u.maybe, u.lossesSeen = s.ID, count, nil, losses
	}
	return err
}

func (u *user) command(m *session.Manager) error {
	losses := u.losses.Load()
	return m.Use(u.t.Context(), sessiontest.Project, u.id, func(g execution.Guest) error {
		count, err := sessiontest.Count(g)
		if err != nil {
			return err
		}
		lost := u.lossesSeen%2 == 1 || u.losses.Load() != u.lossesSeen
		if before := count - 1; before != u.count && !slices.Contains(u.maybe, before) && !lost {
			u.t.Errorf("the guest of %s had run %d commands, want %d or one of %v", u.id, before, u.count, u.maybe)
		}
		u.count, u.lossesSeen = count, losses
		return nil
	})
}

func (u *user) update(update api.SessionUpdate) func(*session.Manager) error {
	return func(m *session.Manager) error {
		_, err := m.Update(u.t.Context(), sessiontest.Project, u.id, update)
		return err
	}
}

func (u *user) desire(state api.DesiredState) func(*session.Manager) error {
	return u.update(api.SessionUpdate{DesiredState: &state})
}

func (u *user) checkpoint(m *session.Manager) error {
	c, err := m.Checkpoint(u.t.Context(), sessiontest.Project, api.CheckpointCreate{SessionID: u.id}, catalog.Request{})
	if err == nil {
		u.checkpoints = append(u.checkpoints, c)
	}
	return err
}

func (u *user) rollBack(m *session.Manager) error {
	if len(u.checkpoints) == 0 {
		return errors.New("there is no checkpoint")
	}
	c := u.checkpoints[u.random.IntN(len(u.checkpoints))]
	_, err := m.Rollback(u.t.Context(), sessiontest.Project, u.id, "test", api.RestoreCreate{CheckpointID: c.ID, Discard: u.random.IntN(2) == 0})
	if err == nil {
		u.count, u.maybe = sessiontest.CountOf(c.Snapshot), nil
	} else {
		u.maybe = append(u.maybe, sessiontest.CountOf(c.Snapshot))
	}
	return err
}

// end leaves the session to the storm, whatever comes of it.
func (u *user) end(m *session.Manager) error {
	defer func() { u.id = "" }()
	switch u.random.IntN(4) {
	case 0:
		return u.update(api.SessionUpdate{DeadlineIn: new(api.Duration("1ms")), OnDeadline: new(api.DeadlineDelete)})(m)
	case 1:
		return u.update(api.SessionUpdate{TTL: new(api.Duration("1ms"))})(m)
	}
	return m.Delete(u.t.Context(), sessiontest.Project, u.id, u.random.IntN(2) == 0)
}

// lastLook is for after the storm, when every request must succeed.
func (u *user) lastLook() {
	if u.id == "" || !testhost.Must(u.Catalog.Sessions.Get(u.t.Context(), sessiontest.Project, u.id))(u.t).Alive() {
		return
	}
	// An idle pause that is still queued could move it between the two.
	stayAwake := u.update(api.SessionUpdate{DesiredState: new(api.DesiredActive), IdleTimeout: new(api.Duration(""))})
	for _, do := range []func(*session.Manager) error{stayAwake, u.command} {
		m, err := u.host(false)
		if err == nil {
			err = do(m)
		}
		if err != nil {
			u.t.Errorf("%s after the storm: %v", u.id, err)
		}
	}
}
