package ledger

import (
	"context"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	// shownProposals is how many of one session's an item of the inbox has.
	shownProposals = 3
	// awaitedEffort is the most of one session's proposals that are read to find those.
	awaitedEffort = 5 * batch
)

func awaitedKey(project, session string) string { return root + "awaited/" + project + "/" + session }

// awaited says that a session may have pending proposals. It is written with the first of
// them, and readers move it on and remove it, so no decision has to.
type awaited struct {
	// From is no later than the first that is pending, and Since no later than its time.
	From  slot      `json:"from"`
	Since time.Time `json:"since"`
}

// await returns the operation that must be committed with a guest's proposal if no other is pending.
func (d *desk) await(p *proposal) clientv3.Op {
	return put(awaitedKey(d.Project, d.Session), awaited{From: p.At, Since: p.CreatedAt})
}

// awaitCarried is await for the proposals of a checkpoint, which may be anywhere in the outbox.
// oldest is the first that is pending, or nil.
func (d *desk) awaitCarried(oldest *proposal) []clientv3.Op {
	if oldest == nil {
		return nil
	}
	return []clientv3.Op{put(awaitedKey(d.Project, d.Session), awaited{From: d.slot(1), Since: oldest.CreatedAt})}
}

// A Lead is a place where something may wait for a person.
type Lead struct {
	// Cursor orders leads by age.
	Cursor string
	// Held is true for the holds of a session, which only its policy can confirm.
	Held bool

	session string
	since   time.Time
	action  ref
	outbox  *stored[awaited]
}

// Unreadable is the item of a lead that could not be followed.
func (lead Lead) Unreadable(cause error) *api.InboxItem {
	what := "its proposals"
	if lead.outbox == nil {
		what = "action " + lead.Cursor
	}
	return &api.InboxItem{Since: lead.since, SessionID: lead.session, Unreadable: what + " cannot be read: " + cause.Error()}
}

// Leads returns the first limit of a project's after a cursor, oldest first. It reads
// one key for each session that is held or has proposals pending, and none for any other.
func (l *Ledger) Leads(ctx context.Context, project, cursor string, limit int) (leads []Lead, _ error) {
	if cursor != "" && !strings.HasPrefix(cursor, "act_") {
		return nil, badCursor(cursor)
	}
	unsettled, err := l.indexed(ctx, unsettledKey(project, ""), cursor+"\x00", afterAllIDs, limit)
	if err != nil {
		return nil, err
	}
	for _, entry := range unsettled {
		leads = append(leads, Lead{Cursor: entry.id, action: entry.at})
	}
	for noted, err := range scan[sessionHolds](ctx, l, holdsKey(project, "")) {
		if err != nil {
			return nil, err
		}
		if s := noted.value; len(s.Holds) > 0 {
			leads = append(leads, Lead{Cursor: leastID(s.Holds[0].Since) + "-held-" + s.Session, Held: true, session: s.Session, since: s.Holds[0].Since})
		}
	}
	for noted, err := range scan[awaited](ctx, l, awaitedKey(project, "")) {
		if err != nil {
			return nil, err
		}
		leads = append(leads, Lead{Cursor: leastID(noted.value.Since) + "-" + noted.value.From.Session, session: noted.value.From.Session, since: noted.value.Since, outbox: &noted})
	}
	leads = slices.DeleteFunc(leads, func(lead Lead) bool { return lead.Cursor <= cursor })
	slices.SortFunc(leads, func(a, b Lead) int { return strings.Compare(a.Cursor, b.Cursor) })
	return leads[:min(len(leads), limit)], nil
}

// Follow returns what waits at a lead, or nil. For one that is Held, it only names the session.
func (l *Ledger) Follow(ctx context.Context, project string, lead Lead) (*api.InboxItem, error) {
	switch {
	case lead.Held:
		return &api.InboxItem{Since: lead.since, SessionID: lead.session}, nil
	case lead.outbox != nil:
		return l.followOutbox(ctx, project, *lead.outbox)
	}
	found, err := l.records(ctx, lead.action)
	if err != nil || len(found) == 0 || found[0].State != api.ActionInDoubt {
		return nil, err
	}
	doubt := found[0].public()
	return &api.InboxItem{Since: doubt.CreatedAt, SessionID: doubt.SessionID, Doubt: &doubt}, nil
}

func (l *Ledger) followOutbox(ctx context.Context, project string, noted stored[awaited]) (*api.InboxItem, error) {
	from := noted.value.From
	d, err := l.readDesk(ctx, desk{outbox: outbox{Project: project, Family: from.Family, Session: from.Session}})
	if err != nil {
		return nil, err
	}
	tidy := func(ops ...clientv3.Op) {
		_, _ = l.txn(ctx, []clientv3.Cmp{unchanged(noted.key, noted.revision), d.sameOutbox(), d.sameRulings()}, ops) // the next reader tries again
	}
	if d.outboxRevision == 0 {
		tidy(clientv3.OpDelete(noted.key))
		return nil, nil
	}
	if d.pending() == 0 {
		// A guest that has not heard of the decisions would add a proposal with no note. This makes it read again.
		tidy(clientv3.OpDelete(noted.key), put(d.key(), d.outbox))
		return nil, nil
	}
	item, next, err := l.firstPending(ctx, d, noted.value)
	if err == nil && next.From != from {
		tidy(put(noted.key, next))
	}
	return item, err
}

// firstPending also returns how far from can be moved on.
func (l *Ledger) firstPending(ctx context.Context, d desk, from awaited) (*api.InboxItem, awaited, error) {
	item := &api.InboxItem{Since: from.Since, SessionID: d.Session, Pending: d.pending()}
	reached := false
	slots := d.slots(from.From.Seq, awaitedEffort, nil)
	for size := shownProposals; len(slots) > 0 && len(item.Proposals) < min(shownProposals, item.Pending); size = batch {
		some := slots[:min(size, len(slots))]
		slots = slots[len(some):]
		found, err := l.proposalsAt(ctx, some...)
		if err != nil {
			return nil, from, err
		}
		for _, p := range found {
			if !reached {
				from, reached = awaited{From: p.At, Since: p.CreatedAt}, p.State == api.ProposalPending
			}
			if p.state() == api.ProposalPending && len(item.Proposals) < shownProposals {
				item.Proposals = append(item.Proposals, p.public())
			}
		}
	}
	if len(item.Proposals) > 0 {
		item.Since = item.Proposals[0].CreatedAt
	} else if from.From.Seq == d.Last || reached {
		item = nil // those that the desk counts have expired, or were sent as another session's copies
	}
	return item, from, nil
}
