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
// sending it. ctx must last for as long as the guest waits for the answer. If
// it ends before the claim, nothing is sent; after the claim it stops nothing.
//
// An error means that this call sent nothing. It is an *api.Refusal,
// ErrOutdated, connect's error or ctx's.
func (e *Execution) Do(ctx context.Context, req Request, connect Connect) (*Answer, error) {
	q := e.l.newQuery(req)
	patience := time.Now().Add(e.l.cfg.Timing.Patience)
	for {
		if answer, err := e.attempt(ctx, q, connect, patience); !errors.Is(err, errAgain) {
			return answer, err
		}
	}
}

func (e *Execution) attempt(ctx context.Context, q *query, connect Connect, patience time.Time) (*Answer, error) {
	var wire Wire
	d, t, err := e.step(ctx, q, false)
	if err == nil && d.verdict == verdictSend {
		failpoint.Hit(ctx, PointDecided)
		if wire, err = connect(ctx); err != nil {
			return nil, err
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

// step decides, and opens a ticket if an action is to answer. With claim set, it
// claims if the verdict is to send. It then starts from what was last read, unless
// the request is opaque, and so has had no step before.
func (e *Execution) step(ctx context.Context, q *query, claim bool) (decision, *ticket, error) {
	release, err := e.takeTurn(ctx)
	if err != nil {
		return decision{}, nil, err
	}
	defer release()
	defer e.fitView()
	for read := !claim || q.opaque; ; read = true {
		if err := e.prepare(ctx, q, read); err != nil {
			return decision{}, nil, err
		}
		d, t, err := e.decideAfresh(ctx, q)
		if err != nil || d.verdict != verdictSend || !claim {
			return d, t, err
		}
		if err := e.admit(ctx, q); err != nil {
			return d, nil, err
		}
		r, err := e.claim(ctx, q)
		if err != nil {
			return d, nil, err
		}
		if r != nil {
			d.actions = []*record{r}
			return d, e.takeClaim(ctx, q, r), nil
		}
	}
}

// prepare brings the view up to date and checks that writes are allowed at all.
func (e *Execution) prepare(ctx context.Context, q *query, read bool) (err error) {
	permitted := true
	if read {
		if permitted, err = e.sync(ctx, q); err != nil {
			return err
		}
	}
	q.facts.stale = e.known.stale
	switch {
	case e.known.stale:
		return nil
	case !permitted || q.Permit != nil && q.Permit.PolicyID != e.known.policyID:
		return ErrOutdated
	case e.known.quarantined:
		return quarantined()
	}
	return e.catchUp(ctx)
}

// decideAfresh decides, and checks that nothing in the archive says otherwise, and that
// the actions behind a hold or an answer have not moved on since the view took them in.
func (e *Execution) decideAfresh(ctx context.Context, q *query) (decision, *ticket, error) {
	s, err := e.searchFor(ctx, q)
	if err != nil {
		return decision{}, nil, err
	}
	defer s.end()
	for checked := map[ref]bool{}; ; {
		e.mu.Lock()
		if e.view != nil {
			e.view.dropAbandoned()
		}
		d := decide(q, q.facts, e.view)
		l, open := s.against(q, d)
		if open {
			e.mu.Unlock()
			if err := s.fetch(ctx, l); err != nil {
				return d, nil, err
			}
			continue
		}
		var unsure []ref
		for _, r := range d.actions {
			// An operator's word can be corrected, even with a response.
			if (!r.Answered || r.Resolution != nil) && !checked[r.ref()] && e.view.unseen[r.ref()] == r {
				unsure, checked[r.ref()] = append(unsure, r.ref()), true
			}
		}
		if len(unsure) == 0 {
			defer e.mu.Unlock()
			if d.verdict == verdictAnswer {
				return d, e.openTicket(ctx, d.actions[0], q.Gone), nil
			}
			return d, nil, nil
		}
		e.mu.Unlock()
		latest, err := e.l.records(ctx, unsure...)
		if err != nil {
			return d, nil, err
		}
		e.learn(latest...)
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
