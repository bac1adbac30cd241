package ledger

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
)

// send writes a claimed action once, and records what came of it.
func (e *Execution) send(ctx context.Context, t *ticket, r *record, wire Wire, resend []byte) *Answer {
	ctx = context.WithoutCancel(ctx)
	failpoint.Hit(ctx, PointClaimed)
	sending, cancel := context.WithDeadline(ctx, r.Sender.Deadline)
	outcome := wire(sending, Dispatch{ActionID: r.ID, Resend: resend})
	metrics.Actions.WithLabelValues(string(outcome.State)).Inc()
	cancel()
	failpoint.Hit(ctx, PointSent)
	e.charge(bodyUsage(outcome.answerBytes()))

	finish := func(ctx context.Context) (*record, error) {
		finished, err := e.l.finish(ctx, r, r.Sender.Token, outcome)
		if err == nil {
			e.learn(finished)
		}
		return finished, err
	}
	finished, err := finish(ctx)
	if err != nil {
		e.l.cfg.Log.Warn("ledger: could not record a result, and will keep trying", "action", r.ID, "error", err)
		release := e.holdUnrecorded(outcome)
		e.l.insist(ctx, func(ctx context.Context) error {
			if _, err := finish(ctx); err != nil && !api.HasCode(err, api.CodeNotFound) {
				return err
			}
			release()
			return nil
		})
		return t.refuse(r, notRecorded(r))
	}
	failpoint.Hit(ctx, PointRecorded)

	switch {
	case finished.unknown() || outcome.State == api.ActionInDoubt:
		return t.refuse(finished, inDoubt(finished, outcome.Response))
	case outcome.Response == nil:
		return t.refuse(finished, notSent(outcome.Detail))
	}
	return t.respond(finished, outcome.Response, resend != nil)
}

// finish records the outcome of the send that token stands for. It can be
// repeated, and does not depend on the session's epoch.
func (l *Ledger) finish(ctx context.Context, r *record, token string, o Outcome) (*record, error) {
	var keep []clientv3.Op
	if o.keepsAnswer() {
		op, release, err := l.putAnswer(ctx, r, o.Response)
		if err != nil {
			return nil, err
		}
		defer release()
		keep = append(keep, op)
	}
	return l.update(ctx, r, func(r *record) ([]clientv3.Op, error) {
		if r.Sender != nil && r.Sender.Token == token {
			r.Sender = nil
		}
		if !r.accepts(o) {
			return nil, nil
		}
		if r.State == api.ActionVoid {
			l.cfg.Log.Error("ledger: an action that was resolved as not having happened did happen", "action", r.ID)
		}
		r.State, r.Failed, r.Detail, r.Answered = o.State, o.Failed, clip(o.Detail, 512), len(keep) > 0
		if o.Response != nil {
			r.Status = o.Response.Status
		}
		if !r.unknown() {
			r.FinishedAt = time.Now().UTC()
		}
		return keep, nil
	})
}

// accepts reports whether an outcome says more than the record does.
func (r *record) accepts(o Outcome) bool {
	if o.State == api.ActionDone && !o.Failed {
		return !r.Answered || r.onOperatorsWord() // a success outranks even an operator's word
	}
	// Once there have been two sends, the failure of one proves nothing.
	return r.unknown() && !r.Resent
}

// resend sends an action that is in doubt again, if upstream can be trusted to
// act on it only once. It returns nil if that cannot be done now.
func (e *Execution) resend(ctx context.Context, q *query, t *ticket, r *record, connect Connect) *Answer {
	// A tenth of the window is left for clocks that differ and for the journey.
	window := min(q.ResendWindow, r.ResendUntil.Sub(r.CreatedAt))
	left := time.Until(r.CreatedAt.Add(window - window/10))
	if r.ResendUntil.IsZero() || left <= 0 || r.Sender != nil {
		return nil
	}
	saved, err := e.l.getBody(ctx, q, r, bodyRequest)
	if err != nil {
		return nil
	}
	wire, err := connect(ctx)
	if err != nil {
		return nil
	}
	next := *r
	next.Sender, next.Resent = e.l.newSender(e.l.cfg.Timing.Send), true
	if !e.claimResend(ctx, q, &next) {
		return nil
	}
	if time.Since(r.CreatedAt) >= window-window/10 {
		wire = func(context.Context, Dispatch) Outcome { return Outcome{State: api.ActionInDoubt} }
	}
	return e.send(ctx, t, &next, wire, saved)
}

// claimResend records r's new sender, so that nobody resolves the action as not
// having happened while it is on its way again.
func (e *Execution) claimResend(ctx context.Context, q *query, r *record) bool {
	release, err := e.takeTurn(ctx)
	if err != nil {
		return false
	}
	defer release()
	if e.prepare(ctx, q, true) != nil || e.known.stale || !e.mayResend(ctx, q, r) {
		return false
	}
	when := append(append(e.asLastRead(), r.unchanged()...), q.permitHolds()...)
	resp, err := e.l.txn(context.WithoutCancel(ctx), when, r.save())
	if err != nil {
		// Rewriting the record also defeats a claim that is still on its way.
		e.l.insist(ctx, func(ctx context.Context) error {
			latest, err := e.l.reread(ctx, r.ref(), r.Project, r.ID)
			if err == nil {
				_, err = e.l.finish(ctx, latest, r.Sender.Token, Outcome{State: api.ActionInDoubt, Detail: latest.Detail})
			}
			return err
		})
		return false
	}
	r.modified = resp.Header.Revision
	return resp.Succeeded
}

// Report records the outcome of an action that this execution's guest carried
// out. It is accepted late too, after the action has been put in doubt.
func (e *Execution) Report(ctx context.Context, id string, outcome Outcome) (*Answer, error) {
	r, err := e.l.find(ctx, e.session.Project, id)
	if err != nil {
		return nil, err
	}
	if !r.ByGuest || r.SessionID != e.session.ID || r.Epoch != e.session.Epoch {
		return nil, api.Errorf(api.CodeForbidden, "action %s was not begun by this guest", id)
	}
	token := ""
	if r.Sender != nil {
		token = r.Sender.Token
	}
	// A report that is repeated stores nothing more.
	news := r.accepts(outcome)
	if news || r.Sender != nil {
		if r, err = e.l.finish(context.WithoutCancel(ctx), r, token, outcome); err != nil {
			return nil, err
		}
	}
	// After a restart of the host, the view is not loaded yet.
	if _, err := e.Marks(ctx); err != nil {
		return nil, err
	}
	if news {
		e.charge(bodyUsage(outcome.answerBytes()))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.view.learn(r)
	return e.openTicket(ctx, r, nil).respond(r, outcome.Response, false), nil
}
