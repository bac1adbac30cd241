package console

import (
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

type sessionsData struct {
	*api.Page[api.Session]
	State  string
	States []api.SessionState
}

func (v *visit) sessions() error {
	if name := strings.TrimSpace(v.query("name")); name != "" {
		s, err := v.api.Sessions.Get(v.ctx, name)
		if err != nil {
			return err
		}
		return v.goTo(home+"sessions/"+s.ID, "")
	}
	found, err := v.api.Sessions.Page(v.ctx, client.Filter{State: v.query("state"), NewestFirst: true, Limit: pageSize}, v.query("cursor"))
	if err != nil {
		return err
	}
	states := []api.SessionState{api.SessionRunning, api.SessionIdle, api.SessionSuspended, api.SessionCrashed, api.SessionExpired}
	return v.show(page{Name: "sessions", Section: "sessions", Title: "Sessions", Live: true, Data: sessionsData{found, v.query("state"), states}})
}

func (v *visit) theSession() (*api.Session, error) {
	return v.api.Sessions.Get(v.ctx, v.r.PathValue("session"))
}

// A tab is one of a session's pages.
type tab struct {
	*api.Session
	Tab  string
	Body any
}

// Awake reports whether looking into the guest would wake nothing.
func (t tab) Awake() bool { return t.State == api.SessionRunning }

// Usable reports whether the guest can be looked into.
func (t tab) Usable() bool { return t.Awake() || t.State == api.SessionIdle }

func (v *visit) showTab(name string, s *api.Session, live bool, body any) error {
	return v.show(page{Name: name, Section: "sessions", Title: s.Name, Live: live, Data: tab{s, name, body}})
}

type overview struct {
	Template, Policy string
	Names            names
	// Stats is nil unless the session is running, and Longest is that of its stages.
	Stats       *api.SessionStats
	Longest     int64
	Checkpoints *api.Page[api.Checkpoint]
}

func (v *visit) session() error {
	s, err := v.theSession()
	if err != nil {
		return err
	}
	// The page does without what has been deleted, or is on a host that is away.
	o := overview{Template: s.TemplateID, Policy: s.PolicyID, Names: v.namesInSession(s)}
	if template, err := v.api.Templates.Get(v.ctx, s.TemplateID); err == nil {
		o.Template = template.Name
	}
	if policy, err := v.api.Policies.Get(v.ctx, s.PolicyID); err == nil {
		o.Policy = policy.Name
	}
	if s.State == api.SessionRunning {
		o.Stats, o.Longest = v.stats(s)
	}
	o.Checkpoints, err = v.api.Checkpoints.Page(v.ctx, client.Filter{Session: s.ID, NewestFirst: true, Limit: 10}, v.query("cursor"))
	if err != nil {
		return err
	}
	return v.showTab("session", s, true, o)
}

func (v *visit) stats(s *api.Session) (_ *api.SessionStats, longest int64) {
	ctx, cancel := v.briefly()
	defer cancel()
	stats, err := v.api.SessionStats(ctx, s.ID)
	if err != nil {
		return nil, 0
	}
	for _, stage := range stats.Stages {
		longest = max(longest, stage.Micros)
	}
	return stats, longest
}

func (v *visit) outbox() error {
	s, err := v.theSession()
	if err != nil {
		return err
	}
	found, err := v.api.ProposalPage(v.ctx, s.ID, v.query("cursor"))
	if err != nil {
		return err
	}
	return v.showTab("outbox", s, true, found)
}

func (v *visit) desire() error {
	_, err := v.api.Sessions.Update(v.ctx, v.r.PathValue("session"), api.SessionUpdate{DesiredState: new(api.DesiredState(v.field("state")))})
	return v.goBack("", err)
}

func (v *visit) capture() error {
	create := api.CheckpointCreate{Naming: api.Naming{Name: strings.TrimSpace(v.field("name"))}, SessionID: v.r.PathValue("session")}
	_, err := v.api.Checkpoints.Create(v.ctx, create)
	return v.goBack("checkpointed", err)
}

func (v *visit) remove() error {
	if err := v.api.Sessions.Delete(v.ctx, v.r.PathValue("session")); err != nil {
		return err
	}
	return v.goTo(home+"sessions", "deleted")
}

// pageOf pages a list that the API gives whole. Its cursors are offsets.
func pageOf[T any](all []T, cursor string, size int) (_ []T, next string) {
	first, _ := strconv.Atoi(cursor) // anything else is the start
	first = min(max(first, 0), len(all))
	if first+size < len(all) {
		next = strconv.Itoa(first + size)
	}
	return all[first:min(first+size, len(all))], next
}
