package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/events"
)

// heartbeat keeps proxies from closing a quiet stream.
const heartbeat = 20 * time.Second

func (s *server) eventRoutes() {
	log := events.Log{Catalog: s.Catalog}
	type listRequest struct {
		Paged
		api.EventFilter
		Limit int `query:"limit" minimum:"1" maximum:"200" doc:"The most items in a page, by default 200"`
	}
	route(s, "GET /v1/events", access.Read, "list-events", "List events, oldest first", func(ctx context.Context, who caller, in *listRequest) (api.EventPage, error) {
		q, err := s.eventQuery(ctx, who, in.EventFilter, in.Cursor)
		if err != nil {
			return api.EventPage{}, err
		}
		q.Limit = in.Limit
		return log.Latest(ctx, q)
	})

	type streamRequest struct {
		api.EventFilter
		Resume string `header:"Last-Event-ID" doc:"A cursor, which takes the place of since"`
	}
	stream := s.operation("GET /v1/events/stream", access.Read, "follow-events", "Follow events", http.StatusOK)
	stream.Description = "Server-sent events. Each data is an event, and each id a cursor. If the stream ends, ask again with the last id."
	stream.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{"text/event-stream": {}}}}
	huma.Register(s.huma, stream, func(ctx context.Context, in *streamRequest) (*huma.StreamResponse, error) {
		q, err := s.eventQuery(ctx, callerOf(ctx), in.EventFilter, in.Resume)
		if err != nil {
			return nil, s.problem(err)
		}
		first, err := log.Latest(ctx, q)
		if err != nil {
			return nil, s.problem(err)
		}
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			r, w := humago.Unwrap(ctx)
			_ = s.streamEvents(w, r, q, first) // the caller asks again, and is then told what is wrong
		}}, nil
	})
}

func (s *server) eventQuery(ctx context.Context, who caller, filter api.EventFilter, cursor string) (events.Query, error) {
	q := events.Query{Project: who.Project, Since: cmp.Or(cursor, filter.Since), Types: filter.Types, Tokens: who.Meets(access.Admin)}
	need := access.Read
	if slices.ContainsFunc(filter.Types, api.IsTokenEvent) {
		need = access.Admin
	}
	if filter.Cluster {
		q.Project, need = "", access.AdminCluster
	}
	if err := cmp.Or(s.guard.Authorize(ctx, who, need, ""), filter.Validate()); err != nil || filter.Object == "" {
		return q, err
	}
	// The events of a session's actions have its ID, and not its name.
	sessionID, err := idOf(ctx, s.Catalog.Sessions.Get, who.Project, filter.Object)
	q.Objects = []string{filter.Object, cmp.Or(sessionID, filter.Object)}
	if api.HasCode(err, api.CodeNotFound) {
		return q, nil
	}
	return q, err
}

// streamEvents writes page and all that follows it, for as long as the caller's token is valid.
func (s *server) streamEvents(w http.ResponseWriter, r *http.Request, q events.Query, page api.EventPage) error {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	grown := s.Catalog.NewBell(events.HeadKey(q.Project))
	defer grown.Close()
	for {
		if err := writeEvents(w, page); err != nil {
			return err
		}
		if page.NextCursor == "" {
			select {
			case <-grown.Rung:
			case <-time.After(heartbeat):
			case <-r.Context().Done():
				return nil
			}
		}
		var err error
		q.Since = page.Cursor
		page, err = events.Log{Catalog: s.Catalog}.Page(r.Context(), q)
		if err != nil {
			return err
		}
		if _, err := s.authenticate(r); err != nil {
			return err
		}
	}
}

func writeEvents(w http.ResponseWriter, page api.EventPage) error {
	for _, e := range page.Items {
		text, err := json.Marshal(e)
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "id: %s\ndata: %s\n\n", e.Cursor, text)
	}
	fmt.Fprintf(w, "id: %s\n\n", page.Cursor)
	return http.NewResponseController(w).Flush()
}
