package server

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
)

// none is the result of a route that answers with no body.
type none struct{}

type response[T any] struct{ Body T }

// route registers a handler. In describes the request to huma, with the body
// in a field named Body.
func route[In, Out any](s *server, pattern string, need access.Need, id, summary string, handle func(context.Context, caller, *In) (Out, error)) {
	routeWithStatus(s, pattern, need, id, summary, http.StatusOK, handle)
}

// operation describes a route to huma, with the check on its caller.
//
// Generated clients name their methods after id, so a released one never changes,
// and internal/upgrade fails if it does. summary is for people, and may be reworded.
func (s *server) operation(pattern string, need access.Need, id, summary string, status int) huma.Operation {
	s.mux.declare(pattern)
	method, path, _ := strings.Cut(pattern, " ")
	return huma.Operation{
		Method: method, Path: path, OperationID: id, Summary: summary, DefaultStatus: status,
		Tags:         []string{strings.Split(path, "/")[2]},
		Parameters:   []*huma.Param{projectParameter},
		MaxBodyBytes: maxBodyBytes, BodyReadTimeout: bodyReadTimeout,
		Extensions: map[string]any{"x-cairn-needs": need},
		// This runs before the request is parsed, so a refusal says nothing about it.
		Middlewares: huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
			if r, w := humago.Unwrap(ctx); s.authorize(w, r, need) && !s.forwarded(w, r, pattern, need) {
				next(ctx)
			}
		}},
	}
}

func routeWithStatus[In, Out any](s *server, pattern string, need access.Need, id, summary string, status int, handle func(context.Context, caller, *In) (Out, error)) {
	operation := s.operation(pattern, need, id, summary, status)
	call := func(ctx context.Context, in *In) (Out, error) {
		out, err := handle(ctx, callerOf(ctx), in)
		if err != nil {
			return out, s.problem(err)
		}
		return out, nil
	}
	if _, empty := any(*new(Out)).(none); empty {
		operation.DefaultStatus = http.StatusNoContent
		huma.Register(s.huma, operation, func(ctx context.Context, in *In) (*none, error) {
			_, err := call(ctx, in)
			return nil, err
		})
		return
	}
	huma.Register(s.huma, operation, func(ctx context.Context, in *In) (*response[Out], error) {
		out, err := call(ctx, in)
		return &response[Out]{Body: out}, err
	})
}

// validated is a request's body.
type validated interface{ Validate() error }

// These are the parts that requests have in common. They are exported because
// huma skips an embedded type that is not.
type (
	// Object names an object.
	Object struct {
		Ref string `path:"ref" doc:"An ID, a name, or the beginning of an ID"`
	}
	// Paged selects a page.
	Paged struct {
		Cursor string `query:"cursor" doc:"The next_cursor of the previous page"`
	}
	// Idempotent makes a create safe to repeat.
	Idempotent struct {
		Key string `header:"Idempotency-Key" maxLength:"256" doc:"A repeat with the same key returns what the first request made"`
	}
)

type refWithBody[B any] struct {
	Object
	Body B
}

type deletion struct {
	Object
	Purge bool `query:"purge" doc:"Skip the trash"`
}
