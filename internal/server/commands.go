package server

import (
	"context"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// CommandRef names a command in a session.
type CommandRef struct {
	Object
	ID string `path:"id" pattern:"^[a-z0-9_]+$"`
}

type commandWithBody[B any] struct {
	CommandRef
	Body B
}

// askAgent returns what call gets from a session's agent.
func askAgent[T any](ctx context.Context, s *server, who caller, ref string, call func(context.Context, *guest.Client) (T, error)) (result T, err error) {
	err = s.Sessions.WithAgent(ctx, who.Project, ref, func(ctx context.Context, agent *guest.Client) (err error) {
		result, err = call(ctx, agent)
		return err
	})
	return result, err
}

func (s *server) commandRoutes() {
	const commands = "/v1/sessions/{ref}/commands"
	routeWithStatus(s, "POST "+commands, access.UseSession, "start-a-command", "Start a command", http.StatusCreated,
		func(ctx context.Context, who caller, in *sessionCreation[api.CommandCreate]) (api.Command, error) {
			if err := in.Body.Validate(); err != nil {
				return api.Command{}, err
			}
			return s.Sessions.StartCommand(ctx, who.Project, in.Ref, in.Key, in.Body)
		})
	route(s, "GET "+commands, access.UseSession, "list-a-sessions-commands", "List a session's commands", func(ctx context.Context, who caller, in *Object) (api.Page[api.Command], error) {
		return askAgent(ctx, s, who, in.Ref, func(ctx context.Context, agent *guest.Client) (api.Page[api.Command], error) {
			return whole(agent.Commands(ctx))
		})
	})

	type outputRequest struct {
		CommandRef
		Offset int64 `query:"offset" minimum:"0"`
	}
	route(s, "GET "+commands+"/{id}/output", access.UseSession, "read-a-commands-output", "Read a command's output", func(ctx context.Context, who caller, in *outputRequest) (api.Output, error) {
		return askAgent(ctx, s, who, in.Ref, func(ctx context.Context, agent *guest.Client) (api.Output, error) {
			return agent.Output(ctx, in.ID, in.Offset)
		})
	})
	route(s, "POST "+commands+"/{id}/input", access.UseSession, "write-a-commands-input", "Write a command's input", func(ctx context.Context, who caller, in *commandWithBody[api.Input]) (none, error) {
		return none{}, s.Sessions.WithAgent(ctx, who.Project, in.Ref, func(ctx context.Context, agent *guest.Client) error {
			return agent.Input(ctx, in.ID, in.Body)
		})
	})
	route(s, "POST "+commands+"/{id}/signal", access.UseSession, "signal-a-command", "Signal a command", func(ctx context.Context, who caller, in *commandWithBody[api.Signal]) (none, error) {
		return none{}, s.Sessions.WithAgent(ctx, who.Project, in.Ref, func(ctx context.Context, agent *guest.Client) error {
			return agent.Signal(ctx, in.ID, in.Body)
		})
	})
	route(s, "POST "+commands+"/{id}/resize", access.UseSession, "resize-a-commands-terminal", "Resize a command's terminal", func(ctx context.Context, who caller, in *commandWithBody[api.TerminalSize]) (none, error) {
		return none{}, s.Sessions.WithAgent(ctx, who.Project, in.Ref, func(ctx context.Context, agent *guest.Client) error {
			return agent.Resize(ctx, in.ID, in.Body)
		})
	})

	type consoleRequest struct {
		Object
		Offset int64 `query:"offset" minimum:"0"`
	}
	route(s, "GET /v1/sessions/{ref}/console", access.UseSession, "read-a-sessions-console", "Read a session's console", func(ctx context.Context, who caller, in *consoleRequest) (api.Output, error) {
		return s.Sessions.Console(ctx, who.Project, in.Ref, in.Offset)
	})
}
