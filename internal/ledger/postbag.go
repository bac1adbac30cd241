package ledger

import (
	"context"
	"maps"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// postbag is what an execution knows of its session's proposals. The Execution's mu guards it.
type postbag struct {
	answered seqSet
	// open has, by intent, the proposals up to read that are not answered. A matching write joins them.
	open map[string][]uint64
	read uint64
}

func (b *postbag) reopen(intent string, seq uint64) {
	b.answered.remove(seq)
	if i, found := slices.BinarySearch(b.open[intent], seq); !found {
		b.open[intent] = slices.Insert(b.open[intent], i, seq)
	}
}

// closeProposal notes that the guest has had all that it will get from a proposal. The caller holds mu.
func (v *view) closeProposal(intent string, seq uint64) {
	b := &v.postbag
	b.answered.add(seq)
	b.open[intent], v.dirty = slices.DeleteFunc(b.open[intent], func(other uint64) bool { return other == seq }), true
	if len(b.open[intent]) == 0 {
		delete(b.open, intent)
	}
}

// adopts reports whether an action was sent for a staged write whose provisional answer
// the guest has had. It answers no later write, and is seen as soon as it is done.
func (v *view) adopts(r *record) bool {
	at := r.Proposal
	return at != nil && at.Session == v.sessionID && (v.courier || v.postbag.answered.has(at.Seq))
}

// takeDesk is for a caller who has the turn. With fresh set, the view is new.
func (e *Execution) takeDesk(kvs []*mvccpb.KeyValue, fresh bool) (err error) {
	d := &e.known.desk
	if !fresh && kvs[0].GetModRevision() == d.outboxRevision && kvs[1].GetModRevision() == d.rulingsRevision {
		return nil
	}
	latest, err := d.parse(kvs)
	if err != nil {
		return err
	}
	*d = latest
	e.mu.Lock()
	defer e.mu.Unlock()
	if own := e.view.marks[0]; !own.Seen.includes(d.Granted) {
		own.Seen = own.Seen.union(d.Granted)
		maps.DeleteFunc(e.view.unseen, func(at ref, _ *record) bool { return at.Family == own.Family && own.Seen.has(at.Seq) })
		e.view.reindex()
	}
	return nil
}

// catchUpProposals takes in those that this execution did not knowingly make. The caller has the turn.
func (e *Execution) catchUpProposals(ctx context.Context) error {
	d, b := &e.known.desk, &e.view.postbag
	if e.courier || b.read >= d.Last {
		return nil
	}
	unanswered := func(seq uint64) bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		return d.Timeline.has(seq) && !b.answered.has(seq)
	}
	for p, err := range e.l.proposalsOf(ctx, d.outbox, b.read+1, unanswered) {
		if err != nil {
			return err
		}
		e.mu.Lock()
		b.reopen(p.Fingerprint, p.At.Seq)
		e.mu.Unlock()
	}
	b.read = d.Last
	return nil
}

// sawProvisional is Receipt.Seen for a proposal's stub. The caller holds mu.
func (v *view) sawProvisional(stub *record) {
	v.closeProposal(stub.intent, stub.Seq)
	// A promotion may have been quicker than the guest.
	for _, r := range slices.Clone(v.byPrint[stub.Fingerprint]) {
		if v.adopts(r) {
			v.mark(r, func(f *familyMarks) {
				if r.State == api.ActionDone {
					f.Seen.add(r.Seq)
				}
			})
		}
	}
}
