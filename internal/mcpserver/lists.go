package mcpserver

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// Page is the argument that continues a list.
type Page struct {
	Before time.Time `json:"before,omitzero" jsonschema:"To continue a list that was truncated, the created_at of its last item"`
}

type checkpointsInput struct {
	Page
	Session string `json:"session,omitempty" jsonschema:"Only those taken of this session"`
}

type listOutput struct {
	Items     []object `json:"items"`
	Truncated bool     `json:"truncated,omitempty"`
}

func (p Page) filter() client.Filter {
	return client.Filter{Until: p.Before, NewestFirst: true, Limit: maxItems + 1}
}

func listOf[T any](items []T, view func(T) object) listOutput {
	return listOutput{Items: some(items, view), Truncated: len(items) > maxItems}
}

func (s *server) offerLists() {
	offer(s, "list_templates", reads, "List the project's templates, newest first. A session starts from one.", func(ctx context.Context, in Page) (listOutput, error) {
		templates, err := s.Client.Templates.Find(ctx, in.filter())
		return listOf(templates, templateOf), err
	})
	offer(s, "list_sessions", reads, "List sessions and forks, newest first.", func(ctx context.Context, in Page) (listOutput, error) {
		sessions, err := s.Client.Sessions.Find(ctx, in.filter())
		return listOf(sessions, sessionOf), err
	})
	offer(s, "list_checkpoints", reads, "List checkpoints, newest first.", func(ctx context.Context, in checkpointsInput) (listOutput, error) {
		filter := in.filter()
		filter.Session = in.Session
		checkpoints, err := s.Client.Checkpoints.Find(ctx, filter)
		return listOf(checkpoints, checkpointOf), err
	})
}

type showOutput struct {
	Session        object   `json:"session"`
	Problems       []string `json:"problems,omitempty"`
	Holds          []hold   `json:"holds,omitempty"`
	HoldingActions []action `json:"holding_actions,omitempty" jsonschema:"Actions that it has missed, each of which holds other writes to its service"`
	Truncated      bool     `json:"truncated,omitempty"`
}

func (s *server) offerShow() {
	offer(s, "show_session", reads, "Show a session's state, anything wrong with it, and what holds its writes to outside services.", s.show)
}

func (s *server) show(ctx context.Context, in Target) (showOutput, error) {
	session, err := s.Client.Sessions.Get(ctx, s.session(in))
	if err != nil {
		return showOutput{}, err
	}
	var holding []api.Action
	// A single-session token may not read the ledger.
	if !s.single() {
		holding, err = s.Client.Actions(ctx, api.ActionFilter{Session: session.ID, Holding: true})
	}
	out := showOutput{
		Session: sessionOf(*session), Holds: some(session.Holds, holdOf), HoldingActions: some(holding, actionOf),
		Problems:  some(session.Troubles, func(t api.Trouble) string { return shorten(t.Detail, maxErrorBytes) }),
		Truncated: max(len(session.Holds), len(holding)) > maxItems,
	}
	if session.Error != nil {
		out.Problems = append(out.Problems, explain(session.Error).Error())
	}
	return out, err
}
