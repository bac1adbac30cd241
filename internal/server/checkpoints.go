package server

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

func (s *server) checkpointRoutes() {
	s.diffRoutes()
	checkpoints := newCollection(s, "/v1/checkpoints", "checkpoint", s.Catalog.Checkpoints, (*catalog.Checkpoint).View)
	countWaiting(&checkpoints)
	creates(checkpoints, s.Sessions.Checkpoint)
	checkpoints.get(func(ctx context.Context, project, ref string) (*catalog.Checkpoint, error) {
		c, err := s.Catalog.Checkpoints.Get(ctx, project, ref)
		if err != nil {
			return nil, err
		}
		return c, checkpoints.complete(ctx, c)
	})
	updates(checkpoints, completing(checkpoints, s.Sessions.Checkpoints.Update))
	checkpoints.removeOrPurge(s.Sessions.Checkpoints.Delete)

	type checkpointList struct {
		Listing
		Descent
		Session   string `query:"session" doc:"Only those captured from this session. An ID works after the session is gone"`
		Deleted   bool   `query:"deleted" doc:"List the trash instead"`
		Automatic bool   `query:"automatic" doc:"List the recovery points instead"`
	}
	lists(checkpoints, access.Read, func(ctx context.Context, in *checkpointList, q *catalog.Query) (err error) {
		q.Points = catalog.NoPoints
		if in.Automatic {
			q.Points = catalog.OnlyPoints
		}
		if in.Deleted {
			q.Trash = catalog.OnlyTrash
		}
		q.SessionID, err = idOf(ctx, s.Catalog.Sessions.Get, q.Project, in.Session)
		if err != nil {
			return err
		}
		return in.narrow(ctx, s.Catalog, q)
	})

	type verifyRequest struct {
		Object
		Mode api.VerifyMode `query:"mode" enum:"quick,full" default:"quick"`
	}
	route(s, "GET /v1/checkpoints/{ref}/verification", access.Read, "verify-a-checkpoint", "Verify a checkpoint", func(ctx context.Context, who caller, in *verifyRequest) (api.Verification, error) {
		return s.Sessions.Checkpoints.Verify(ctx, who.Project, in.Ref, in.Mode)
	})
	route(s, "GET /v1/checkpoints/{ref}/drift", access.Read, "get-what-has-changed-since-a-checkpoint", "Get what has changed since a checkpoint", func(ctx context.Context, who caller, in *Object) (api.Drift, error) {
		return s.Sessions.Drift(ctx, who.Project, in.Ref)
	})
	route(s, "POST /v1/checkpoints/{ref}/undelete", access.Write, "undelete-a-checkpoint", "Undelete a checkpoint", func(ctx context.Context, who caller, in *Object) (api.Checkpoint, error) {
		c, err := s.Sessions.Checkpoints.Undelete(ctx, who.Project, in.Ref)
		if !api.HasCode(err, api.CodeNotFound) || !api.IsIDPrefix(in.Ref) {
			return checkpoints.show(c, err)
		}
		c, err = s.Catalog.Checkpoints.Get(ctx, who.Project, in.Ref)
		if err == nil {
			c, err = s.Sessions.Checkpoints.Undelete(ctx, who.Project, c.ID)
		}
		return checkpoints.show(c, err)
	})
}
