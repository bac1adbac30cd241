// Package diff finds what differs between two sessions or checkpoints of one lineage.
//
// hostd reads no guest's filesystem. Each side's guest agent lists its tree in order, a page
// at a time, and Files merges the two lists. A guest is trusted with nothing but its own answer.
package diff

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

const (
	kindSession    = "session"
	kindCheckpoint = "checkpoint"
	// maxAncestors bounds the checkpoints that are read for each side.
	maxAncestors = 1000
	// settleTime covers a clock's tick, and the half minute for which Linux lets a
	// mapped page be written again without moving its file's ctime.
	settleTime = time.Minute
)

// Side is a session or a checkpoint whose files can be read.
type Side struct {
	api.DiffSide
	// Session is nil for a checkpoint.
	Session *catalog.Session
	// Snapshot has the files, unless it is a session that runs.
	Snapshot   snapshot.Snapshot
	TemplateID string
	// UnstoredID, if set, is a live fork's capture that the store lacks. Only that will have the files.
	UnstoredID string

	familyID string
	// checkpointID is the latest checkpoint that it is, or descends from.
	checkpointID string
}

func (s Side) String() string { return fmt.Sprintf("%s %q", s.Kind, s.Name) }

// Find takes a name or an ID, perhaps after "session:" or "checkpoint:".
func Find(ctx context.Context, c *catalog.Catalog, project, ref string) (Side, error) {
	if name, ok := strings.CutPrefix(ref, kindSession+":"); ok {
		return sessionSide(c.Sessions.Get(ctx, project, name))
	}
	if name, ok := strings.CutPrefix(ref, kindCheckpoint+":"); ok {
		return checkpointSide(c.Checkpoints.Get(ctx, project, name))
	}
	session, sessionErr := c.Sessions.Get(ctx, project, ref)
	checkpoint, checkpointErr := c.Checkpoints.Get(ctx, project, ref)
	noSession, noCheckpoint := api.HasCode(sessionErr, api.CodeNotFound), api.HasCode(checkpointErr, api.CodeNotFound)
	switch {
	case noSession && noCheckpoint:
		return Side{}, api.Errorf(api.CodeNotFound, "project %q has no session or checkpoint %q: if it is in the trash, run `cairn checkpoint undelete` first", project, ref)
	case sessionErr == nil && checkpointErr == nil:
		return Side{}, api.Errorf(api.CodeInvalid, "%q names both a session and a checkpoint: say which, as session:%[1]s or checkpoint:%[1]s", ref)
	case noSession || sessionErr == nil && !noCheckpoint:
		return checkpointSide(checkpoint, checkpointErr)
	}
	return sessionSide(session, sessionErr)
}

func sessionSide(s *catalog.Session, err error) (Side, error) {
	switch {
	case err != nil:
		return Side{}, err
	case !s.Alive():
		return Side{}, api.Errorf(api.CodeWrongState, "session %q has %s, and has no files: compare one of its checkpoints", s.Name, s.State)
	case s.Unsalvaged:
		return Side{}, api.Errorf(api.CodeWrongState, "session %q has crashed, and its disk is not stored yet: run `cairn session resume %[1]s` first", s.Name)
	case s.State.Passing():
		return Side{}, api.Errorf(api.CodeUnavailable, "session %q is %s: try again", s.Name, s.State)
	}
	side := Side{
		DiffSide: api.DiffSide{Kind: kindSession, ID: s.ID, Name: s.Name},
		Session:  s, Snapshot: s.Snapshot, TemplateID: s.TemplateID, familyID: s.FamilyID, checkpointID: s.ParentID,
	}
	if s.AwaitsStore() {
		side.UnstoredID = s.CheckpointID
	}
	return side, nil
}

func checkpointSide(c *catalog.Checkpoint, err error) (Side, error) {
	if err != nil {
		return Side{}, err
	}
	if !c.DeletedAt.IsZero() {
		return Side{}, api.Errorf(api.CodeWrongState, "checkpoint %q is in the trash: run `cairn checkpoint undelete %s` first", c.Name, c.ID)
	}
	side := Side{
		DiffSide: api.DiffSide{Kind: kindCheckpoint, ID: c.ID, Name: c.Name},
		Snapshot: c.Snapshot, TemplateID: c.TemplateID, familyID: c.FamilyID, checkpointID: c.ID,
	}
	if !c.InStore() {
		side.UnstoredID = c.ID
	}
	return side, nil
}

// SharedUntil returns a time until which two sides surely had one history, which may be
// the zero time. It fails unless they, or checkpoints that they descend from, are of one family.
func SharedUntil(ctx context.Context, c *catalog.Catalog, project string, a, b Side) (time.Time, error) {
	ofA, familiesOfA, err := a.ancestors(ctx, c, project)
	if err != nil {
		return time.Time{}, err
	}
	ofB, familiesOfB, err := b.ancestors(ctx, c, project)
	if err != nil {
		return time.Time{}, err
	}
	for _, ancestor := range ofA {
		if slices.ContainsFunc(ofB, func(m catalog.Meta) bool { return m.ID == ancestor.ID }) {
			return ancestor.CreatedAt.Add(-settleTime), nil
		}
	}
	if !slices.ContainsFunc(familiesOfA, func(id string) bool { return slices.Contains(familiesOfB, id) }) {
		return time.Time{}, api.Errorf(api.CodeInvalid, "%s and %s are not of one lineage: `cairn tree` shows what each descends from", a, b)
	}
	if t, err := c.FindTemplate(ctx, project, a.TemplateID); err == nil {
		return t.CreatedAt.Add(-settleTime), nil
	}
	return time.Time{}, nil
}

// ancestors returns a side's checkpoints, newest first and as far back as records remain, and their families with its own.
func (s Side) ancestors(ctx context.Context, c *catalog.Catalog, project string) (checkpoints []catalog.Meta, families []string, _ error) {
	families = []string{s.familyID}
	for id := s.checkpointID; id != "" && len(checkpoints) < maxAncestors; {
		ancestor, err := c.Checkpoints.Get(ctx, project, id)
		if api.HasCode(err, api.CodeNotFound) {
			break
		}
		if err != nil {
			return nil, nil, err
		}
		checkpoints, families, id = append(checkpoints, ancestor.Meta), append(families, ancestor.FamilyID), ancestor.ParentID
	}
	return checkpoints, families, nil
}
