package ledger

import (
	"cmp"
	"context"
	"errors"
	"strconv"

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

// slotsByID pages by the index. etcd counts all of a range whatever its limit, so
// this takes longer for each page of a long list than outbox.page does.
func (l *Ledger) slotsByID(ctx context.Context, project, cursor string) (slots []slot, next string, _ error) {
	if cursor != "" && !api.IsID(cursor) {
		return nil, "", badCursor(cursor)
	}
	slots, ids, err := l.indexedProposals(ctx, project, cursor+"\x00", afterAllIDs, batch+1)
	if len(slots) > batch {
		slots, next = slots[:batch], ids[batch-1]
	}
	return slots, next, err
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
