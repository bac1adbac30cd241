package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
)

// errUnheld ends Do at the point where it would connect.
var errUnheld = errors.New("nothing holds the request")

// opaque gives a request a fingerprint that no other has, so nothing can answer it.
func opaque(req Request) Request {
	req.Method, req.Fingerprint = api.MethodConnect, []byte(rand.Text())
	return req
}

// CheckOpaque says whether the guest may send traffic that the ledger cannot read
// to req's origin and lane. It claims nothing. Its errors are those of Do.
func (e *Execution) CheckOpaque(ctx context.Context, req Request) error {
	_, err := e.Do(ctx, opaque(req), func(context.Context) (Wire, error) { return nil, errUnheld })
	if errors.Is(err, errUnheld) {
		return nil
	}
	refusal, ok := errors.AsType[*api.Refusal](err)
	if ok && refusal.Code == api.RefusedHeld && refusal.Actions[0].Method == api.MethodConnect {
		by := refusal.Actions[0]
		refusal.Message = fmt.Sprintf("This connection was refused, because your own past or another fork sent something to %s (action %s) and you have not seen what came of it: do not repeat any work there without checking, and have that action waived.", by.Origin, by.ID)
	}
	return err
}

// ClaimOpaque records that the guest is about to send such traffic. If ctx ends before
// a call of Marks, the action is either in those marks or never made.
func (e *Execution) ClaimOpaque(ctx context.Context, req Request) (*Opaque, error) {
	for {
		if err := e.CheckOpaque(ctx, req); err != nil {
			return nil, err
		}
		r, err := e.tryOpaque(ctx, e.l.newQuery(opaque(req)))
		if err != nil {
			return nil, e.unreachable(ctx, err)
		}
		if r != nil {
			metrics.Actions.WithLabelValues(string(r.State)).Inc()
			return &Opaque{e: e, record: r}, nil
		}
	}
}

// tryOpaque returns nil if anything has changed since CheckOpaque read it.
func (e *Execution) tryOpaque(ctx context.Context, q *query) (*record, error) {
	release, err := e.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	defer e.fitView()
	if err := e.prepare(ctx, q, false); err != nil {
		return nil, err
	}
	d, _, err := e.decideAfresh(ctx, q)
	if err != nil || d.verdict != verdictSend {
		return nil, err
	}
	if err := e.admit(ctx, q); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return e.commitOpaque(context.WithoutCancel(ctx), q)
}

// commitOpaque stores the action, already done, together with marks in which it is seen.
// So no crash can leave it in doubt, or holding its own guest. The caller has the turn.
func (e *Execution) commitOpaque(ctx context.Context, q *query) (*record, error) {
	r := e.newRecord(q)
	r.State, r.Sender, r.FinishedAt = api.ActionDone, nil, r.CreatedAt
	head := unchanged(headKey(r.FamilyID), e.known.head)
	when := append(append(e.fence(), head, unchanged(marksKey(e.session.ID), e.known.marks)), q.permitHolds()...)
	ops := append(r.save(), put(headKey(r.FamilyID), r.Seq), put(idKey(r.Project, r.ID), r.ref()))
	cost := usageOf(ops...)
	ops = append(ops, e.saveMarksWith(r))

	look := clientv3.OpGet(r.ref().key())
	resp, err := e.l.txn(ctx, when, ops, look)
	if err != nil {
		// It may have committed. If so, the repeat fails and finds it.
		resp, err = e.l.txn(ctx, when, ops, look)
	}
	if err != nil {
		e.l.insist(ctx, func(ctx context.Context) error { return e.l.withdrawOpaque(ctx, r, head) })
		return nil, err
	}
	r.created, r.modified = resp.Header.Revision, resp.Header.Revision
	if !resp.Succeeded {
		found, err := parseRecord(firsts(resp)[0])
		if err != nil || found == nil || found.ID != r.ID {
			return nil, err
		}
		r = found
	}
	e.charge(cost)
	e.known.head, e.known.marks, e.known.last, e.intakeOf(r.FamilyID).read = r.created, r.created, r.Seq, r.Seq
	e.mu.Lock()
	defer e.mu.Unlock()
	e.view.mark(r, func(f *familyMarks) { f.Seen.add(r.Seq) })
	return r, nil
}

// saveMarksWith stores the marks as they would be if a new action were seen.
func (e *Execution) saveMarksWith(r *record) clientv3.Op {
	e.mu.Lock()
	defer e.mu.Unlock()
	own := *e.view.marks[0]
	own.Seen = slices.Clone(own.Seen)
	own.Seen.add(r.Seq)
	return put(marksKey(e.session.ID), sessionMarks{Begun: e.known.begun, Marks: append(marks{&own}, e.view.marks[1:]...), Used: e.view.used})
}

// withdrawOpaque is withdraw for an action that has no sender.
func (l *Ledger) withdrawOpaque(ctx context.Context, r *record, head clientv3.Cmp) error {
	resp, err := l.txn(ctx, []clientv3.Cmp{head}, []clientv3.Op{put(headKey(r.FamilyID), r.Seq-1)}, clientv3.OpGet(r.ref().key()))
	if err != nil || resp.Succeeded {
		return err
	}
	found, err := parseRecord(firsts(resp)[0])
	if err != nil || found == nil || found.ID != r.ID {
		return err
	}
	_, err = l.update(ctx, found, func(r *record) ([]clientv3.Op, error) {
		r.State, r.Detail = api.ActionVoid, "etcd did not confirm the claim, so nothing was sent"
		return nil, nil
	})
	return err
}
