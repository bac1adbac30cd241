package ledger

import (
	"context"
	"errors"
)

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
	for read := !claim || q.opaque; ; read, q.guessed = true, false {
		d, t, err := e.consider(ctx, q, read, claim)
		sends := err == nil && d.verdict == verdictSend
		if !sends && q.guessed {
			// Only a claim would find out that the guess was wrong.
			if t != nil {
				t.lose()
			}
			continue
		}
		if err == nil && d.verdict == verdictPropose {
			d.proposal, t, err = e.propose(ctx, q)
			if errors.Is(err, errAgain) {
				continue
			}
		}
		if !sends || !claim {
			return d, t, err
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

// consider is all of a step but the claim.
func (e *Execution) consider(ctx context.Context, q *query, read, claim bool) (decision, *ticket, error) {
	if err := e.prepare(ctx, q, read); err != nil {
		return decision{}, nil, err
	}
	d, t, err := e.decideAfresh(ctx, q)
	if err == nil && d.verdict == verdictSend && claim {
		err = e.admit(ctx, q)
	}
	return d, t, err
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
	if err := e.catchUpProposals(ctx); err != nil {
		return err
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
			return e.divert(q, d), nil, nil
		}
		e.mu.Unlock()
		latest, err := e.l.records(ctx, unsure...)
		if err != nil {
			return d, nil, err
		}
		e.learn(latest...)
	}
}
