package server

import (
	"context"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// WatchRef names a watch in a session.
type WatchRef struct {
	Object
	ID string `path:"id" pattern:"^[a-z0-9_]+$" maxLength:"64"`
}

func (s *server) watchRoutes() {
	const watches = filesPath + "/watches"
	routeWithStatus(s, "POST "+watches, access.UseSession, "watch-a-directory", "Watch a directory", http.StatusCreated,
		func(ctx context.Context, _ caller, in *sessionCreation[api.WatchCreate]) (api.Watch, error) {
			id := api.NewID("wat")
			if in.Key != "" {
				id = api.DeriveID("wat", in.Key)
			}
			return askFiles(ctx, s, in.Ref, in.Body.Validate(), func(ctx context.Context, files guest.Files) (api.Watch, error) {
				return files.Watch(ctx, id, in.Body)
			})
		})

	type eventsRequest struct {
		WatchRef
		Offset int64        `query:"offset" minimum:"0" doc:"The next_offset of the previous answer"`
		Wait   api.Duration `query:"wait" doc:"How long to wait for an event, up to 20s"`
	}
	route(s, "GET "+watches+"/{id}/events", access.UseSession, "read-a-watchs-events", "Read a watch's events", func(ctx context.Context, _ caller, in *eventsRequest) (api.FileEvents, error) {
		var v api.Validator
		v.Nest("wait", in.Wait.Validate())
		return askFiles(ctx, s, in.Ref, v.Err(), func(ctx context.Context, files guest.Files) (api.FileEvents, error) {
			return files.Events(ctx, in.ID, in.Offset, in.Wait.Value())
		})
	})
	route(s, "DELETE "+watches+"/{id}", access.UseSession, "delete-a-watch", "Delete a watch", func(ctx context.Context, _ caller, in *WatchRef) (none, error) {
		return askFiles(ctx, s, in.Ref, nil, func(ctx context.Context, files guest.Files) (none, error) {
			return none{}, files.Unwatch(ctx, in.ID)
		})
	})
}
