package server

import (
	"context"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

type lineageRequest struct {
	Ref string `path:"ref" doc:"A session, a checkpoint, or a family_id"`
	Paged
	Checkpoint string `query:"checkpoint" doc:"Mark as missed the actions that a rollback to this checkpoint would not undo"`
}

func (s *server) lineageRoutes() {
	route(s, "GET /v1/lineages/{ref}", access.Read, "get-a-lineage", "Get a family's sessions, checkpoints and latest actions", s.lineage)
	route(s, "GET /v1/checkpoints/{ref}/actions", access.Read, "list-actions-not-undone", "List what a rollback to a checkpoint would not undo", func(ctx context.Context, who caller, in *Object) (api.NotUndone, error) {
		c, err := s.Catalog.Checkpoints.Get(ctx, who.Project, in.Ref)
		if err != nil {
			return api.NotUndone{}, err
		}
		return s.Ledger.NotUndone(ctx, c)
	})
}

func (s *server) lineage(ctx context.Context, who caller, in *lineageRequest) (api.Lineage, error) {
	family, err := familyOf(ctx, s.Catalog, who.Project, in.Ref)
	if err != nil {
		return api.Lineage{}, err
	}
	l := api.Lineage{FamilyID: family, Sessions: []api.LineageSession{}, Checkpoints: []api.Checkpoint{}}
	members := catalog.Query{Project: who.Project, FamilyID: family, Trash: catalog.NoTrash}
	checkpoints, err := s.Catalog.Checkpoints.Page(ctx, members, "", api.MaxLineageCheckpoints)
	if err != nil {
		return l, err
	}
	l.Truncated = checkpoints.NextCursor != ""
	queries := []catalog.Query{members}
	for _, c := range checkpoints.Items {
		l.TemplateID, l.Checkpoints = c.TemplateID, append(l.Checkpoints, c.View())
		queries = append(queries, catalog.Query{Project: who.Project, OffshootOf: c.ID, Trash: catalog.NoTrash})
	}
	if err := s.addSessions(ctx, who.Project, &l, queries); err != nil {
		return l, err
	}
	// A family's ID was taken on trust, and the ledger would answer for any project's.
	if len(l.Sessions)+len(l.Checkpoints) == 0 {
		return l, api.Errorf(api.CodeNotFound, "project %q has no session or checkpoint in the lineage %q", who.Project, in.Ref)
	}
	if t, err := s.Catalog.FindTemplate(ctx, who.Project, l.TemplateID); err == nil {
		l.TemplateName = t.Name
	}
	var chosen *catalog.Checkpoint
	if in.Checkpoint != "" {
		chosen, err = s.Catalog.Checkpoints.Get(ctx, who.Project, in.Checkpoint)
		if err != nil {
			return l, err
		}
	}
	actions, err := s.Ledger.Latest(ctx, family, chosen, in.Cursor)
	l.Actions, l.NextCursor = actions.Items, actions.NextCursor
	return l, err
}

func (s *server) addSessions(ctx context.Context, project string, l *api.Lineage, queries []catalog.Query) error {
	var sessions []*catalog.Session
search:
	for _, q := range queries {
		for session, err := range s.Catalog.Sessions.Select(ctx, q, nil) {
			if err != nil {
				return err
			}
			if len(sessions) == api.MaxLineageSessions {
				l.Truncated = true
				break search
			}
			sessions = append(sessions, session)
		}
	}
	if err := s.Gateway.AddHolds(ctx, sessions...); err != nil {
		return err
	}
	doubters, err := s.Ledger.Doubters(ctx, project, l.FamilyID)
	for _, each := range sessions {
		l.TemplateID = each.TemplateID
		l.Sessions = append(l.Sessions, api.LineageSession{
			ID: each.ID, Name: each.Name, CreatedAt: each.CreatedAt, CheckpointID: each.CheckpointID, State: each.State,
			Staged: each.Staged(), Promoted: each.Promoted, Independent: each.FamilyID != l.FamilyID,
			Held: len(each.Holds) > 0, InDoubt: slices.Contains(doubters, each.ID), Troubled: len(each.Troubles) > 0,
		})
	}
	return err
}
