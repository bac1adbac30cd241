package mcpserver

import (
	"context"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Naming is the argument that names a new object.
type Naming struct {
	Name string `json:"name,omitempty" jsonschema:"Letters, digits, dots, dashes and underscores. The default is made up"`
}

func (n Naming) naming() api.Naming { return api.Naming{Name: n.Name} }

type createInput struct {
	Template string `json:"template" jsonschema:"The template's name or ID"`
	Naming
}

type deleteOutput struct {
	Deleted string `json:"deleted"`
}

func (s *server) offerSessions() {
	network := "It has no network."
	if s.Policy != "" {
		network = "It reaches what the user's policy allows. It knows nothing of other sessions' actions, so never use it to send a write that is held elsewhere."
	}
	offer(s, "create_session", changes|reachesOut, "Start a new session from a template. "+network, func(ctx context.Context, in createInput) (object, error) {
		return s.create(ctx, api.SessionCreate{Naming: in.naming(), TemplateID: in.Template, PolicyID: &s.Policy})
	})
	offer(s, "delete_session", changes|destroys|repeatable, "Stop a session and delete it. Its checkpoints and forks stay.", func(ctx context.Context, in Target) (deleteOutput, error) {
		return deleteOutput{Deleted: in.Session}, s.Client.Sessions.Delete(ctx, in.Session)
	})
}

func (s *server) create(ctx context.Context, create api.SessionCreate) (object, error) {
	if s.Staged {
		create.Writes = api.WritesStaged
	}
	created, err := s.Client.Sessions.Create(ctx, create)
	if err != nil {
		return object{}, err
	}
	started, err := s.Client.WaitSession(ctx, created.ID)
	if err != nil {
		return object{}, fmt.Errorf("session %q was created, but was not seen to start, so show it or delete it: %w", created.Name, err)
	}
	return sessionOf(*started), nil
}
