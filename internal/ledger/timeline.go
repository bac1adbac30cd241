package ledger

import (
	"context"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// timelinePage is how many actions Latest returns.
const timelinePage = 50

// Latest returns a page of a family's actions, oldest first, whose cursor leads to earlier ones.
// If c is not nil, those that a rollback to it would not undo are marked as missed.
func (l *Ledger) Latest(ctx context.Context, family string, c *catalog.Checkpoint, cursor string) (page api.Page[api.Action], _ error) {
	last, err := l.headOf(ctx, family)
	if err != nil {
		return page, err
	}
	if cursor != "" {
		given, err := strconv.ParseUint(cursor, 10, 63)
		if err != nil {
			return page, badCursor(cursor)
		}
		last = min(last, given)
	}
	before := last - min(last, timelinePage)
	if before > 0 {
		page.NextCursor = strconv.FormatUint(before, 10)
	}
	found, err := l.span(ctx, family, before+1, last)
	if err != nil {
		return page, err
	}
	page.Items, err = l.describe(ctx, found...)
	if err != nil || c == nil {
		return page, err
	}
	m, err := l.marksAt(ctx, c)
	for i, r := range found {
		if f := m.covering(r.ref()); f != nil && r.binds() && !f.Seen.has(r.Seq) {
			page.Items[i].Mark = api.MarkMissed
		}
	}
	return page, err
}

// Doubters returns the sessions of a family that made an action among the project's oldest that are in doubt.
func (l *Ledger) Doubters(ctx context.Context, project, family string) (sessions []string, _ error) {
	entries, err := l.indexed(ctx, unsettledKey(project, ""), "", afterAllIDs, 5*pageSize)
	if err != nil {
		return nil, err
	}
	var refs []ref
	for _, entry := range entries {
		if entry.at.Family == family {
			refs = append(refs, entry.at)
		}
	}
	found, err := l.records(ctx, refs...)
	for _, r := range found {
		if r.State == api.ActionInDoubt {
			sessions = append(sessions, r.SessionID)
		}
	}
	return sessions, err
}

func (l *Ledger) headOf(ctx context.Context, family string) (head uint64, _ error) {
	kvs, err := l.read(ctx, headKey(family))
	if err != nil {
		return 0, err
	}
	err = decode(kvs[0], &head)
	return head, err
}

// marksAt returns a checkpoint's marks, with its family's present head.
func (l *Ledger) marksAt(ctx context.Context, c *catalog.Checkpoint) (marks, error) {
	m, err := decodeMarks(c.Marks)
	if err != nil {
		return nil, err
	}
	if len(m) == 0 {
		m = marks{{Family: c.FamilyID}}
	}
	m[0].Head, err = l.headOf(ctx, m[0].Family)
	return m, err
}
