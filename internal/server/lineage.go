package server

import (
	"context"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// lineageEffort is the most pages of one list that are read for a lineage. What a list passes over can make a page short.
const lineageEffort = 5

type lineageRequest struct {
	Ref string `path:"ref" doc:"A session, a checkpoint, or a family_id"`
	Paged
	api.LineageFilter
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
	members := catalog.Query{Project: who.Project, FamilyID: family, Trash: catalog.NoTrash, Points: catalog.NoPoints}
	checkpoints, older, err := gather(ctx, s.Catalog.Checkpoints.Page, members, in.Checkpoints, api.MaxLineageCheckpoints)
	if err != nil {
		return l, err
	}
	var chosen *catalog.Checkpoint
	if in.Checkpoint != "" {
		chosen, err = s.Catalog.Checkpoints.Get(ctx, who.Project, in.Checkpoint)
		if err != nil {
			return l, err
		}
		if chosen.FamilyID == family && !slices.ContainsFunc(checkpoints, func(c *catalog.Checkpoint) bool { return c.ID == chosen.ID }) {
			checkpoints = append(checkpoints, chosen)
		}
	}
	queries := []catalog.Query{members}
	for _, c := range checkpoints {
		l.TemplateID, l.Checkpoints = c.TemplateID, append(l.Checkpoints, c.View())
		queries = append(queries, catalog.Query{Project: who.Project, OffshootOf: c.ID, Trash: catalog.NoTrash})
	}
	if err := s.addSessions(ctx, who.Project, &l, queries, in.Sessions); err != nil {
		return l, err
	}
	l.OlderCheckpoints = older
	l.Partial = in.Sessions+in.Checkpoints+l.OlderSessions+older != ""
	// A family's ID was taken on trust, and the ledger would answer for any project's.
	if len(l.Sessions)+len(l.Checkpoints) == 0 {
		return l, api.Errorf(api.CodeNotFound, "project %q has no session or checkpoint in the lineage %q", who.Project, in.Ref)
	}
	if t, err := s.Catalog.FindTemplate(ctx, who.Project, l.TemplateID); err == nil {
		l.TemplateName = t.Name
	}
	actions, err := s.Ledger.Latest(ctx, family, chosen, in.Cursor)
	l.Actions, l.NextCursor = actions.Items, actions.NextCursor
	return l, passOver(ctx, &l, err)
}

// passOver notes a record that cannot be read, and returns any other failure.
func passOver(ctx context.Context, l *api.Lineage, err error) error {
	if !isUnreadable(ctx, err) || api.HasCode(err, api.CodeInvalid) {
		return err
	}
	l.Unreadable = err.Error()
	return nil
}

// addHolds takes a session whose holds cannot be read to be held.
func (s *server) addHolds(ctx context.Context, l *api.Lineage, sessions []*catalog.Session) error {
	if err := s.Gateway.AddHolds(ctx, sessions...); !isUnreadable(ctx, err) {
		return err
	}
	for _, each := range sessions {
		err := s.Gateway.AddHolds(ctx, each)
		if err != nil {
			each.Holds = []api.Hold{{}}
		}
		if err := passOver(ctx, l, err); err != nil {
			return err
		}
	}
	return nil
}

// gather returns up to limit of a list's records from a cursor on, and the cursor of the rest.
func gather[P any](
	ctx context.Context, pageOf func(context.Context, catalog.Query, string, int) (api.Page[P], error), q catalog.Query, cursor string, limit int,
) (found []P, next string, _ error) {
	for range lineageEffort {
		page, err := pageOf(ctx, q, cursor, limit-len(found))
		if err != nil {
			return nil, "", err
		}
		found, cursor = append(found, page.Items...), page.NextCursor
		if cursor == "" || len(found) == limit {
			break
		}
	}
	return found, cursor, nil
}

// addSessions takes the queries in turn. Its cursors are one's OffshootOf, a dot, and that one's own cursor.
func (s *server) addSessions(ctx context.Context, project string, l *api.Lineage, queries []catalog.Query, cursor string) error {
	of, cursor, _ := strings.Cut(cursor, ".")
	first := slices.IndexFunc(queries, func(q catalog.Query) bool { return q.OffshootOf == of })
	if first < 0 {
		return api.Errorf(api.CodeInvalid, "the cursor of sessions is not for this part of the lineage: start again without it")
	}
	var sessions []*catalog.Session
	for _, q := range queries[first:] {
		if len(sessions) == api.MaxLineageSessions {
			l.OlderSessions = q.OffshootOf + "."
			break
		}
		found, next, err := gather(ctx, s.Catalog.Sessions.Page, q, cursor, api.MaxLineageSessions-len(sessions))
		if err != nil {
			return err
		}
		sessions, cursor = append(sessions, found...), ""
		if next != "" {
			l.OlderSessions = q.OffshootOf + "." + next
			break
		}
	}
	if err := s.addHolds(ctx, l, sessions); err != nil {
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
	return passOver(ctx, l, err)
}
