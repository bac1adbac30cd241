package mcpserver

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// A result's lists have up to maxItems, and what a guest chose in each is cut to maxFieldBytes.
const maxItems, maxFieldBytes = 50, 300

// some converts the first maxItems. Its result is never nil.
func some[T, V any](items []T, view func(T) V) []V {
	views := []V{}
	for _, item := range items[:min(len(items), maxItems)] {
		views = append(views, view(item))
	}
	return views
}

// object is what a model needs of a template, a session or a checkpoint.
type object struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
	State     string    `json:"state,omitempty"`
	From      string    `json:"from,omitempty" jsonschema:"The ID of the template, checkpoint or session that it came from"`
	Held      bool      `json:"held,omitempty"`
}

func templateOf(t api.Template) object {
	return object{ID: t.ID, Name: t.Name, CreatedAt: t.CreatedAt, State: string(t.State)}
}

func sessionOf(s api.Session) object {
	view := object{ID: s.ID, Name: s.Name, CreatedAt: s.CreatedAt, State: string(s.State), From: s.TemplateID, Held: len(s.Holds) > 0}
	if s.CheckpointID != "" {
		view.From = s.CheckpointID
	}
	return view
}

func checkpointOf(c api.Checkpoint) object {
	return object{ID: c.ID, Name: c.Name, CreatedAt: c.CreatedAt, From: c.CapturedFrom}
}

type action struct {
	ID        string `json:"id"`
	Request   string `json:"request"`
	Operation string `json:"operation,omitempty"`
	State     string `json:"state" jsonschema:"done, sending, or in_doubt if nobody knows whether it happened"`
	Status    int    `json:"status,omitempty" jsonschema:"What the service answered"`
}

func request(method, origin, path string) string {
	return shorten(method+" "+origin+path, maxFieldBytes)
}

func actionOf(a api.Action) action {
	return action{ID: a.ID, Request: request(a.Method, a.Origin, a.Path), Operation: shorten(a.Operation, maxFieldBytes), State: string(a.State), Status: a.Status}
}

// hold has none of api.Hold's Detail, which tells an operator how to waive.
type hold struct {
	Request   string `json:"request" jsonschema:"The write that was refused"`
	ActionID  string `json:"action_id" jsonschema:"The oldest action that holds it"`
	DiffersIn string `json:"differs_in,omitempty" jsonschema:"How it differs from the nearest action"`
	Advice    string `json:"advice"`
}

func holdOf(h api.Hold) hold {
	view := hold{
		Request: request(h.Method, h.Origin, h.Path), ActionID: h.ActionID,
		Advice: "This was not sent, since the session has missed an action on that service. Repeat the action exactly to get its answer, or ask the user to settle it.",
	}
	if h.Nearest != nil {
		view.DiffersIn = shorten(h.Nearest.Summary(), maxFieldBytes)
	}
	return view
}
