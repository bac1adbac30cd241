package ledger

import (
	"context"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

const pageSize = catalog.PageSize

// Filter narrows a list of actions. Empty fields match everything.
type Filter struct {
	FamilyID, LedgerID string
	State              api.ActionState
	// MarksOf, if set, is the session whose mark each action is given.
	MarksOf *catalog.Session
}

func (f Filter) matches(r *record) bool {
	return (f.FamilyID == "" || f.FamilyID == r.FamilyID) && (f.LedgerID == "" || f.LedgerID == r.LedgerID) &&
		(f.State == "" || f.State == r.State)
}

// Get returns one action.
func (l *Ledger) Get(ctx context.Context, project, id string) (api.Action, error) {
	r, err := l.lookUp(ctx, project, id)
	return l.describeOne(ctx, r, err)
}

// lookUp is find for an operator, who may give only the beginning of an ID.
func (l *Ledger) lookUp(ctx context.Context, project, ref string) (*record, error) {
	id, err := l.completeID(ctx, project, ref)
	if err != nil {
		return nil, err
	}
	return l.find(ctx, project, id)
}

// List returns one page of a project's actions, oldest first. A page may be
// empty and still have a cursor.
func (l *Ledger) List(ctx context.Context, project string, f Filter, cursor string) (api.Page[api.Action], error) {
	var (
		page  api.Page[api.Action]
		v     api.Validator
		found []*record
	)
	api.OneOf(&v, "state", f.State, api.ActionSending, api.ActionDone, api.ActionVoid, api.ActionInDoubt)
	err := v.Err()
	switch {
	case err != nil:
	case f.State == api.ActionSending || f.State == api.ActionInDoubt:
		found, page.NextCursor, err = l.pageByID(ctx, project, cursor, true)
	case f.FamilyID != "":
		found, page.NextCursor, err = l.pageOfFamily(ctx, f.FamilyID, cursor)
	default:
		found, page.NextCursor, err = l.pageByID(ctx, project, cursor, false)
	}
	if err != nil {
		return page, err
	}
	var matching []*record
	for _, r := range found {
		if r.Project == project && f.matches(r) {
			matching = append(matching, r)
		}
	}
	var m marks
	if f.MarksOf != nil {
		if m, err = l.presentMarks(ctx, f.MarksOf); err != nil {
			return page, err
		}
	}
	page.Items, err = l.describeTo(ctx, f.MarksOf, m, matching)
	return page, err
}

func badCursor(cursor string) error {
	return api.Errorf(api.CodeInvalid, "cursor %q did not come from this list", cursor)
}

func (l *Ledger) pageOfFamily(ctx context.Context, family, cursor string) (found []*record, next string, err error) {
	var after uint64
	if cursor != "" {
		if after, err = strconv.ParseUint(cursor, 10, 63); err != nil {
			return nil, "", badCursor(cursor)
		}
	}
	found, err = l.span(ctx, family, after+1, after+pageSize+1)
	if len(found) > pageSize {
		found, next = found[:pageSize], strconv.FormatUint(after+pageSize, 10)
	}
	return found, next, err
}

// pageByID returns a page of the project's actions, or of its unsettled ones.
func (l *Ledger) pageByID(ctx context.Context, project, cursor string, unsettled bool) (found []*record, next string, err error) {
	if cursor != "" && !api.IsID(cursor) {
		return nil, "", badCursor(cursor)
	}
	var entries []located
	if unsettled {
		entries, err = l.indexed(ctx, unsettledKey(project, ""), cursor+"\x00", afterAllIDs, pageSize+1)
	} else {
		entries, err = l.locate(ctx, project, cursor+"\x00", afterAllIDs, pageSize+1)
	}
	if err != nil {
		return nil, "", err
	}
	if len(entries) > pageSize {
		entries, next = entries[:pageSize], entries[pageSize-1].id
	}
	refs := make([]ref, len(entries))
	for i, entry := range entries {
		refs[i] = entry.at
	}
	found, err = l.records(ctx, refs...)
	return found, next, err
}

// describe returns actions as operators see them, with their waivers.
func (l *Ledger) describe(ctx context.Context, records ...*record) ([]api.Action, error) {
	actions, waivers := make([]api.Action, len(records)), map[string][]waiver{}
	for i, r := range records {
		if _, read := waivers[r.FamilyID]; !read {
			waivers[r.FamilyID] = nil
			for w, err := range scan[waiver](ctx, l, waiverKey(r.FamilyID, "")) {
				if err != nil {
					return nil, err
				}
				waivers[r.FamilyID] = append(waivers[r.FamilyID], w.value)
			}
		}
		actions[i] = r.public()
		for _, w := range waivers[r.FamilyID] {
			if w.Actions.has(r.Seq) {
				actions[i].Waivers = append(actions[i].Waivers, api.Waiver(w.grant))
			}
		}
	}
	return actions, nil
}

// describeOne passes on err, so that it can wrap the call that found r.
func (l *Ledger) describeOne(ctx context.Context, r *record, err error) (api.Action, error) {
	if err != nil {
		return api.Action{}, err
	}
	actions, err := l.describe(ctx, r)
	if err != nil {
		return api.Action{}, err
	}
	return actions[0], nil
}
