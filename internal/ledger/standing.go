package ledger

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// Holders returns one page of the actions that can hold a session's writes,
// oldest first, whether or not it has tried one. Its ancestors' are included.
func (l *Ledger) Holders(ctx context.Context, s *catalog.Session, cursor string) (page api.Page[api.Action], _ error) {
	m, err := l.presentMarks(ctx, s)
	if err != nil {
		return page, err
	}
	if cursor != "" {
		family, number, _ := strings.Cut(cursor, ".")
		seq, err := strconv.ParseUint(number, 10, 63)
		if err != nil || m.of(family) == nil {
			return page, badCursor(cursor)
		}
		m = m.from(ref{family, seq})
	}
	var found []*record
	v, read := newView(m), 0
	for r, err := range l.unseen(ctx, m) {
		if err != nil {
			return page, err
		}
		read++
		if read > pageSize {
			page.NextCursor = fmt.Sprintf("%s.%d", r.FamilyID, r.Seq)
			break
		}
		if v.mayHold(r) && m.markOn(s, r) != api.MarkAwaited {
			found = append(found, r)
		}
	}
	page.Items, err = l.describeTo(ctx, s, m, found)
	return page, err
}

// describeTo is describe, with a session's mark on each action.
func (l *Ledger) describeTo(ctx context.Context, s *catalog.Session, m marks, records []*record) ([]api.Action, error) {
	actions, err := l.describe(ctx, records...)
	for i := range actions {
		actions[i].Mark = m.markOn(s, records[i])
	}
	return actions, err
}

func (m marks) markOn(s *catalog.Session, r *record) api.Mark {
	switch f := m.covering(r.ref()); {
	case f == nil || r.State == api.ActionVoid:
		return ""
	case f.Seen.has(r.Seq):
		return api.MarkSeen
	case f.Waived.has(r.Seq):
		return api.MarkWaived
	case f.Told.has(r.Seq):
		return api.MarkTold
	case r.State == api.ActionSending && r.SessionID == s.ID && r.Epoch == s.Epoch:
		return api.MarkAwaited
	}
	return api.MarkMissed
}

// presentMarks returns the marks that a session has, or will have when it next
// starts. One that has ended has none.
func (l *Ledger) presentMarks(ctx context.Context, s *catalog.Session) (marks, error) {
	if !s.Alive() {
		return nil, nil
	}
	if !s.Rewind {
		m, err := l.loadMarks(ctx, s)
		return m.value.Marks, err
	}
	kvs, err := l.read(ctx, familyKey(s.FamilyID), headKey(s.FamilyID))
	if err != nil {
		return nil, err
	}
	source, err := decodeMarks(s.Marks)
	fam := family{ID: s.FamilyID}
	if kvs[0] == nil {
		for _, f := range source {
			fam.Ancestors = append(fam.Ancestors, ref{f.Family, f.Head})
		}
	}
	if err := errors.Join(err, decode(kvs[0], &fam)); err != nil {
		return nil, err
	}
	m := fam.adopt(source)
	return m, decode(kvs[1], &m[0].Head)
}

// from returns a copy of the marks in which no action before first is unseen.
func (m marks) from(first ref) (rest marks) {
	for _, f := range m {
		copied := *f
		rest = append(rest, &copied)
		if f.Family == first.Family {
			end := f.Seen.nextAbsent(first.Seq)
			copied.Seen = append(seqSet{{0, end}}, f.Seen[f.Seen.search(end):]...)
			break
		}
	}
	return rest
}
