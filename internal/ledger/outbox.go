package ledger

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// outbox is the part of a session's proposals that its guest changes.
type outbox struct {
	Project string `json:"project"`
	Family  string `json:"family"`
	Session string `json:"session"`
	// Last is the number of its last proposal.
	Last uint64 `json:"last,omitempty"`
	// Timeline has the proposals that no rollback has left behind.
	Timeline seqSet `json:"timeline,omitempty"`
	// Lenders are the other families that keep the writes of some.
	Lenders []string `json:"lenders,omitempty"`
}

// rulings is the part that others change. It is stored apart, so that a busy
// guest and a promotion do not keep failing each other's commits.
type rulings struct {
	// Closed counts the proposals that are not pending.
	Closed int `json:"closed,omitempty"`
	// Count numbers the decisions, so that a checkpoint can tell which came after it.
	Count uint64 `json:"count,omitempty"`
	// Granted has actions that the guest counts as having seen, since it had their provisional answers.
	Granted seqSet `json:"granted,omitempty"`
	// LostTo is the sibling that was promoted in its place.
	LostTo string `json:"lost_to,omitempty"`
}

// desk is a session's outbox and rulings, as they were read together. A proposal is made
// only together with its outbox, and changed only together with its rulings.
type desk struct {
	outbox
	rulings
	outboxRevision, rulingsRevision int64
}

func deskOf(s *catalog.Session) desk {
	return desk{outbox: outbox{Project: s.Project, Family: s.FamilyID, Session: s.ID}}
}

func (o *outbox) key() string        { return root + "outboxes/" + o.Family + "/" + o.Session }
func (o *outbox) rulingsKey() string { return root + "rulings/" + o.Family + "/" + o.Session }
func (o *outbox) keys() []string     { return []string{o.key(), o.rulingsKey()} }

func (o *outbox) slot(seq uint64) slot { return slot{o.Family, o.Session, seq} }

func (d *desk) pending() int { return int(d.Last) - d.Closed }

// parse returns the desk that the values at its keys hold.
func (d *desk) parse(kvs []*mvccpb.KeyValue) (desk, error) {
	latest := desk{
		outbox:         outbox{Project: d.Project, Family: d.Family, Session: d.Session},
		outboxRevision: kvs[0].GetModRevision(), rulingsRevision: kvs[1].GetModRevision(),
	}
	err := errors.Join(decode(kvs[0], &latest.outbox), decode(kvs[1], &latest.rulings))
	return latest, err
}

func (l *Ledger) readDesk(ctx context.Context, d desk) (desk, error) {
	kvs, err := l.read(ctx, d.keys()...)
	if err != nil {
		return d, err
	}
	return d.parse(kvs)
}

func (d *desk) sameOutbox() clientv3.Cmp  { return unchanged(d.key(), d.outboxRevision) }
func (d *desk) sameRulings() clientv3.Cmp { return unchanged(d.rulingsKey(), d.rulingsRevision) }

// add gives a pending proposal the next number, and returns the operations that store it.
func (d *desk) add(p *proposal) []clientv3.Op {
	d.Last++
	d.Timeline = slices.Clone(d.Timeline)
	d.Timeline.add(d.Last)
	if p.Keeper != d.Family && !slices.Contains(d.Lenders, p.Keeper) {
		d.Lenders = append(slices.Clip(d.Lenders), p.Keeper)
	}
	p.Project, p.At = d.Project, d.slot(d.Last)
	return []clientv3.Op{put(p.At.key(), p), put(proposalIDKey(d.Project, p.ID), p.At)}
}

// rule changes a proposal's state, and returns the operation that stores it.
func (d *desk) rule(ctx context.Context, p *proposal, state api.ProposalState, reason string) clientv3.Op {
	if p.State == api.ProposalPending {
		d.Closed++
	}
	d.Count++
	p.State, p.ruling = state, ruling{Number: d.Count, By: catalog.ActorOf(ctx), DecidedAt: time.Now().UTC(), Reason: reason}
	if state == api.ProposalPending {
		d.Closed--
		p.ruling = ruling{}
	}
	return put(p.At.key(), p)
}

// commitRulings stores the rulings with ops, or fails with errAgain if they have changed or when does not hold.
func (l *Ledger) commitRulings(ctx context.Context, d *desk, when []clientv3.Cmp, ops ...clientv3.Op) error {
	resp, err := l.txn(ctx, append(when, d.sameRulings()), append(ops, put(d.rulingsKey(), d.rulings)))
	if err != nil {
		return err
	}
	if !resp.Succeeded {
		return errAgain
	}
	d.rulingsRevision = resp.Header.Revision
	return nil
}

// repeat calls try until it returns something other than errAgain.
func repeat(try func() error) error {
	for {
		if err := try(); !errors.Is(err, errAgain) {
			return err
		}
	}
}

// PendingProposals counts those of every project.
func (l *Ledger) PendingProposals(ctx context.Context) (count int, _ error) {
	for d, err := range l.desks(ctx) {
		if err != nil {
			return 0, err
		}
		count += d.pending()
	}
	return count, nil
}

// desks ranges over every session that has had a proposal. It stops after an error.
func (l *Ledger) desks(ctx context.Context) iter.Seq2[desk, error] {
	return func(yield func(desk, error) bool) {
		all := map[string]rulings{}
		for item, err := range scan[rulings](ctx, l, root+"rulings/") {
			if err != nil {
				yield(desk{}, err)
				return
			}
			all[item.key] = item.value
		}
		for item, err := range scan[outbox](ctx, l, root+"outboxes/") {
			if !yield(desk{outbox: item.value, rulings: all[item.value.rulingsKey()]}, err) {
				return
			}
		}
	}
}
