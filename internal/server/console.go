package server

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/events"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gc"
)

const latestEvents = 50

func (s *server) consoleRoutes() {
	route(s, "POST /v1/console-links", access.Read, "create-a-console-link", "Make a link that signs in to the console once", func(ctx context.Context, who caller, _ *struct{}) (api.ConsoleLink, error) {
		origin, err := s.ConsoleOrigin()
		if err != nil {
			return api.ConsoleLink{}, err
		}
		secret, expiresAt, err := s.guard.CreateLink(ctx, who)
		path := api.ConsolePath + "enter?code=" + secret
		return api.ConsoleLink{URL: origin + path, Path: path, ExpiresAt: expiresAt}, err
	})
	route(s, "GET /v1/pools", access.Read, "list-every-pool", "List every pool", func(ctx context.Context, who caller, _ *struct{}) (api.Page[api.Pool], error) {
		return whole(s.Catalog.ProjectPools(ctx, who.Project))
	})
	route(s, "GET /v1/storage", access.ReadCluster, "describe-the-storage", "Describe etcd and the store", func(ctx context.Context, _ caller, _ *struct{}) (api.Storage, error) {
		size, sizeErr := s.Catalog.EtcdBytes(ctx)
		scrubbed, scrubErr := s.Sessions.Checkpoints.LastScrub(ctx)
		damaged, damageErr := s.Catalog.DamagedAt(ctx)
		left, leftErr := gc.LastSize(ctx, s.Catalog)
		storage := api.Storage{EtcdBytes: size, StoreBytes: left.Bytes, CollectedAt: left.At, ScrubbedAt: scrubbed, DamagedAt: damaged}
		return storage, errors.Join(sizeErr, scrubErr, damageErr, leftErr)
	})
	route(s, "GET /v1/events/latest", access.Read, "list-the-latest-events", "List events, newest first", s.latestEvents)
}

type latestRequest struct {
	Paged
	Cluster bool `query:"cluster" doc:"Read the cluster's log instead of the project's"`
}

func (s *server) latestEvents(ctx context.Context, who caller, in *latestRequest) (page api.Page[api.Event], _ error) {
	q, err := s.eventQuery(ctx, who, api.EventFilter{Cluster: in.Cluster}, "")
	if err != nil {
		return page, err
	}
	log := events.Log{Catalog: s.Catalog}
	if err := log.Order(ctx); err != nil && !catalog.IsFull(err) {
		return page, err
	}
	last, err := log.Last(ctx, q.Project)
	if err != nil {
		return page, err
	}
	if in.Cursor != "" {
		number, err := strconv.ParseUint(in.Cursor, 10, 62)
		if err != nil {
			return page, api.Errorf(api.CodeInvalid, "cursor %q did not come from this list", in.Cursor)
		}
		last = min(last, int64(number))
	}
	after := max(0, last-latestEvents)
	run, err := log.Read(ctx, q.Project, after, latestEvents)
	page.Items = []api.Event{}
	for i, e := range slices.Backward(run.Events) {
		if run.After+int64(i) < last && q.Matches(e) {
			page.Items = append(page.Items, e)
		}
	}
	// Where the run starts later than was asked, all before it has been trimmed.
	if after > 0 && run.After == after {
		page.NextCursor = strconv.FormatInt(after, 10)
	}
	return page, err
}
