package ledger

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// guestDeadline is the send deadline of an action that the guest carries out.
const guestDeadline = 24 * time.Hour

// claim appends an action to the family, if nothing that the decision rested on
// has changed, and otherwise returns nil. The caller has the turn.
func (e *Execution) claim(ctx context.Context, q *query) (*record, error) {
	r := e.newRecord(q)
	head := unchanged(headKey(r.FamilyID), e.known.head)
	when := append(append(e.asLastRead(), head), q.permitHolds()...)
	ops := append(r.save(), put(headKey(r.FamilyID), r.Seq), put(idKey(r.Project, r.ID), r.ref()))
	if q.keySum != "" {
		when = append(when, q.keyPointer.unchanged()...)
		ops = append(ops, put(declaredKey(r.LedgerID, q.keySum), r.ref()))
	}
	if q.aliasSum != "" {
		when = append(when, q.aliasPointer.unchanged()...)
		ops = append(ops, put(aliasKey(r.FamilyID, q.aliasSum), r.ref()))
	}
	if p := q.delivers; p != nil {
		ops = append(append(ops, put(p.sentKey(), r.ref())), q.announce...)
	}
	content, err := e.keepContent(ctx, r, q.Content)
	if err != nil {
		return nil, err
	}
	ops = append(ops, content...)
	if r.HasLookup {
		ops = append(ops, e.l.putInline(r, bodyLookup, q.Lookup))
	}
	cost := usageOf(ops...)
	if q.opaque || q.guessed {
		when = append(when, unchanged(marksKey(e.session.ID), e.known.marks))
	}
	if q.opaque {
		ops = append(ops, e.saveMarksWith(r))
	}
	if q.ResendWindow > 0 {
		op, release, err := e.l.putBody(ctx, r, bodyRequest, q.Resend)
		if err != nil {
			return nil, err
		}
		defer release()
		ops = append(ops, op)
		e.charge(bodyUsage(int64(len(q.Resend))))
	}
	if ctx.Err() != nil || q.Gone != nil && q.Gone() {
		return nil, context.Canceled
	}

	// From here the guest's leaving must not cut a call short.
	ctx = context.WithoutCancel(ctx)
	look := clientv3.OpGet(r.ref().key())
	resp, err := e.l.txn(ctx, when, ops, look)
	if err != nil {
		// It may have committed. If so, the repeat fails and finds it.
		if resp, err = e.l.txn(ctx, when, ops, look); err != nil {
			e.known.calm = false // or each write would leave one of these, for as long as etcd is down
			e.l.insist(ctx, func(ctx context.Context) error { return e.l.withdraw(ctx, r, head) })
			return nil, err
		}
	}
	r.created, r.modified = resp.Header.Revision, resp.Header.Revision
	if !resp.Succeeded {
		found, err := parseRecord(firsts(resp)[0])
		if err != nil || !r.sameClaim(found) {
			return nil, err
		}
		r = found
	}
	e.charge(cost)
	e.known.head, e.known.last, e.intakeOf(r.FamilyID).read = r.created, r.Seq, r.Seq
	return r, nil
}

// takeClaim puts a new action in the view. An opaque one is seen from the start, and
// so has no ticket. The caller has the turn.
func (e *Execution) takeClaim(ctx context.Context, q *query, r *record) *ticket {
	e.mu.Lock()
	defer e.mu.Unlock()
	if q.opaque {
		e.known.marks = r.created
		e.view.mark(r, func(f *familyMarks) { f.Seen.add(r.Seq) })
		return nil
	}
	e.view.learn(r)
	return e.openTicket(ctx, r, q.Gone)
}

func (r *record) sameClaim(other *record) bool {
	return other != nil && other.ID == r.ID && (r.Sender == nil || other.Sender != nil && other.Sender.Token == r.Sender.Token)
}

func (e *Execution) newRecord(q *query) *record {
	s, now := &e.session, time.Now().UTC()
	r := &record{
		summary: summary{
			ID: newActionID(now), State: api.ActionSending, CreatedAt: now,
			LedgerID: s.LedgerID, FamilyID: s.FamilyID, SessionID: s.ID, ExecutionID: s.ExecutionID,
			Method: q.Method, Origin: q.Origin, Path: q.Path, Lane: q.Lane, Operation: q.Operation, Key: clip(q.Key, 256),
		},
		Project: s.Project, Seq: e.known.last + 1, Epoch: s.Epoch, Ancestors: len(e.view.marks) - 1,
		Fingerprint: q.fingerprint, ScopeSum: q.scopeSum, KeySum: q.keySum, likeness: q.likeness,
		Sender: e.l.newSender(e.l.cfg.Timing.Send + q.UploadTime), ByGuest: q.ByGuest, HasLookup: len(q.Lookup) > 0, DrillID: s.DrillID(),
	}
	if q.opaque {
		r.State, r.Sender, r.FinishedAt = api.ActionDone, nil, now
	}
	if p := q.delivers; p != nil && p.Staged {
		r.Proposal = &p.At
	}
	if q.ByGuest {
		r.Sender = e.l.newSender(guestDeadline)
	}
	if q.ResendWindow > 0 {
		r.ResendUntil = now.Add(q.ResendWindow)
	}
	return r
}

// withdraw undoes a claim that may have committed, or may yet, and that was
// never sent. Rewriting the head makes a claim still on its way fail.
func (l *Ledger) withdraw(ctx context.Context, r *record, head clientv3.Cmp) error {
	resp, err := l.txn(ctx, []clientv3.Cmp{head}, []clientv3.Op{put(headKey(r.FamilyID), r.Seq-1)}, clientv3.OpGet(r.ref().key()))
	if err != nil || resp.Succeeded {
		return err
	}
	found, err := parseRecord(firsts(resp)[0])
	if err != nil || !r.sameClaim(found) {
		return err
	}
	void := Outcome{State: api.ActionVoid, Detail: "etcd did not confirm the claim, so nothing was sent"}
	if r.Sender != nil {
		_, err = l.finish(ctx, found, r.Sender.Token, void)
		return err
	}
	// It started as done, which no outcome can undo.
	_, err = l.update(ctx, found, func(r *record) ([]clientv3.Op, error) {
		r.State, r.Detail = void.State, void.Detail
		return nil, nil
	})
	return err
}
