package ledger

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// ProposalFilter narrows a list of proposals. Empty fields match everything.
type ProposalFilter struct {
	// Session must have been through Arrive.
	Session    *catalog.Session
	Checkpoint *catalog.Checkpoint
	State      api.ProposalState
}

// Proposals returns one page of a project's, oldest first. A page may be empty and still have a cursor.
func (l *Ledger) Proposals(ctx context.Context, project string, f ProposalFilter, cursor string) (page api.Page[api.Proposal], _ error) {
	var (
		from   outbox
		wanted func(uint64) bool
		had    *carried
		slots  []slot
		err    error
	)
	switch {
	case f.Checkpoint != nil:
		var m marks
		m, err = decodeMarks(f.Checkpoint.Marks)
		from, had = m.source(), m.carried()
		wanted = from.Timeline.has
	case f.Session != nil:
		var d desk
		d, err = l.readDesk(ctx, deskOf(f.Session))
		from = d.outbox
	}
	if err != nil {
		return page, err
	}
	if f.Checkpoint == nil && f.Session == nil {
		slots, page.NextCursor, err = l.slotsByID(ctx, project, cursor)
	} else {
		slots, page.NextCursor, err = from.page(cursor, wanted)
	}
	if err != nil {
		return page, err
	}
	found, err := l.proposalsAt(ctx, slots...)
	page.Items = []api.Proposal{}
	for _, p := range found {
		if had != nil {
			had.asCarried(p)
		}
		if f.State == "" || f.State == p.state() {
			page.Items = append(page.Items, p.public())
		}
	}
	return page, err
}

func (o *outbox) page(cursor string, wanted func(uint64) bool) (slots []slot, next string, _ error) {
	first, err := strconv.ParseUint(cmp.Or(cursor, "1"), 10, 63)
	if err != nil {
		return nil, "", badCursor(cursor)
	}
	slots = o.slots(first, batch+1, wanted)
	if len(slots) > batch {
		slots, next = slots[:batch], strconv.FormatUint(slots[batch].Seq, 10)
	}
	return slots, next, nil
}

// firstWindow is the stretch of time in which a page is first looked for.
const firstWindow = 250 * time.Millisecond

// slotsByID pages by the index. etcd counts all of a range whatever its limit, so a page
// after the first is read from windows of time that widen, and not from all that follows.
func (l *Ledger) slotsByID(ctx context.Context, project, cursor string) (slots []slot, next string, _ error) {
	if cursor != "" && !api.IsID(cursor) {
		return nil, "", badCursor(cursor)
	}
	var ids []string
	for from, window := cursor+"\x00", firstWindow; from != afterAllIDs && len(slots) <= batch; window *= 4 {
		to := afterAllIDs
		if cursor != "" && window < time.Since(timeOf(cursor)) {
			to = asProposalID(leastID(timeOf(cursor).Add(window)))
		}
		more, moreIDs, err := l.indexedProposals(ctx, project, from, to, batch+1-len(slots))
		if err != nil {
			return nil, "", err
		}
		slots, ids, from = append(slots, more...), append(ids, moreIDs...), to
	}
	if len(slots) > batch {
		slots, next = slots[:batch], ids[batch-1]
	}
	return slots, next, nil
}

func (l *Ledger) indexedProposals(ctx context.Context, project, from, to string, limit int) (slots []slot, ids []string, _ error) {
	prefix := proposalIDKey(project, "")
	kvs, err := l.readRange(ctx, prefix+from, prefix+to, clientv3.WithLimit(int64(limit)))
	slots, ids = make([]slot, len(kvs)), make([]string, len(kvs))
	for i, kv := range kvs {
		ids[i], err = string(kv.Key[len(prefix):]), errors.Join(err, decode(kv, &slots[i]))
	}
	return slots, ids, err
}

// findProposal takes an ID, or the beginning of one.
func (l *Ledger) findProposal(ctx context.Context, project, id string) (*proposal, error) {
	var (
		slots []slot
		ids   []string
		err   error
	)
	if api.IsID(id) || api.IsIDPrefix(id) {
		slots, ids, err = l.indexedProposals(ctx, project, id, id+afterAllIDs, api.MaxCandidates+1)
	}
	switch {
	case err != nil:
		return nil, err
	case len(slots) == 0:
		return nil, api.Errorf(api.CodeNotFound, "project %q has no proposal %q: `cairn proposal list` shows them", project, id)
	case len(slots) > 1:
		return nil, api.Ambiguous("proposal", id, ids)
	}
	return l.proposalAt(ctx, slots[0])
}

// Proposal returns one.
func (l *Ledger) Proposal(ctx context.Context, project, id string) (api.Proposal, error) {
	p, err := l.findProposal(ctx, project, id)
	if err != nil {
		return api.Proposal{}, err
	}
	return p.public(), nil
}

// Proposals returns one page of the guest's own. It is not told who decided them.
func (e *Execution) Proposals(ctx context.Context, cursor string) (list api.GuestProposals, _ error) {
	s, err := e.l.cfg.Catalog.Sessions.Get(ctx, e.session.Project, e.session.ID)
	if err != nil {
		return list, err
	}
	page, err := e.l.Proposals(ctx, s.Project, ProposalFilter{Session: s}, cursor)
	for i := range page.Items {
		page.Items[i].DecidedBy = ""
	}
	return api.GuestProposals{Writes: s.View().Writes, Proposals: page.Items, NextCursor: page.NextCursor}, err
}
