package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
)

// The failpoints of the send path, each reached just after the step it names.
const (
	PointDecided   = "ledger.decided"
	PointConnected = "ledger.connected"
	PointClaimed   = "ledger.claimed"
	PointSent      = "ledger.sent"
	PointRecorded  = "ledger.recorded"
)

// errAgain sends a request back to the start of the decision.
var errAgain = errors.New("decide again")

// Do answers a write: from an earlier action, or by claiming a new one and
// sending it, unless it has to be a proposal. ctx must last for as long as the guest waits for the answer. If
// it ends before the claim, nothing is sent; after the claim it stops nothing.
//
// An error means that this call sent nothing. It is an *api.Refusal,
// ErrOutdated, connect's error or ctx's.
func (e *Execution) Do(ctx context.Context, req Request, connect Connect) (*Answer, error) {
	q := e.l.newQuery(req)
	defer q.dropDraft()
	began := time.Now()
	patience := began.Add(e.l.cfg.Timing.Patience)
	for {
		if answer, err := e.attempt(ctx, q, connect, patience); !errors.Is(err, errAgain) {
			e.trace(ctx, q, began, answer, err)
			return answer, err
		}
	}
}

func (e *Execution) attempt(ctx context.Context, q *query, connect Connect, patience time.Time) (*Answer, error) {
	var t *ticket
	d := decision{verdict: verdictSend}
	wire, err := e.guess(ctx, q)
	if err == nil && wire == nil {
		d, t, err = e.step(ctx, q, false)
	}
	if err == nil && d.verdict == verdictSend {
		failpoint.Hit(ctx, PointDecided)
		if wire == nil {
			if wire, err = connect(ctx); err != nil {
				return nil, err
			}
		}
		failpoint.Hit(ctx, PointConnected)
		d, t, err = e.step(ctx, q, true)
	}
	if err != nil {
		return nil, e.unreachable(ctx, err)
	}
	switch d.verdict {
	case verdictSend:
		answer := e.send(ctx, t, d.actions[0], wire, nil)
		if answer.Action.State == api.ActionDone {
			e.notePass(ctx, q)
		}
		return answer, nil
	case verdictPropose:
		return e.answerProposed(ctx, q, d.proposal, t)
	case verdictAnswer:
		answer, err := e.answerFrom(ctx, q, t, d.actions[0], connect, patience)
		if err != nil {
			t.lose()
		}
		return answer, err
	default:
		return nil, e.turnAway(ctx, q, d, patience)
	}
}

// turnAway returns the refusal for a request that is neither sent nor answered, or
// errAgain once the twin that it waited for has ended.
func (e *Execution) turnAway(ctx context.Context, q *query, d decision, patience time.Time) error {
	switch d.verdict {
	case verdictWait:
		select {
		case <-d.twin.closed:
			return errAgain
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Until(patience)):
			return inProgress()
		}
	case verdictHold:
		q.nearest = e.l.findNearest(ctx, q, d.actions)
		e.noteHold(q)
		return q.held(d.actions)
	case verdictConflict:
		return conflict(d.actions[0])
	default:
		return Stale()
	}
}

// unreachable turns a failure of etcd or the store into a refusal.
func (e *Execution) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, refused := errors.AsType[*api.Refusal](err); refused || errors.Is(err, ErrOutdated) || errors.Is(err, context.Canceled) {
		return err
	}
	e.l.cfg.Log.Warn("ledger: refused a write", "session", e.session.ID, "error", err)
	if _, unread := errors.AsType[archiveError](err); unread {
		return archiveUnread()
	}
	return LedgerDown()
}
