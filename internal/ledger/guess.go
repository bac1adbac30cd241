package ledger

import (
	"context"
	"time"
)

// guess returns a Wire if q can go to its claim with no read before it, and otherwise nil.
//
// The read would find what was last read, and no key or alias. The claim compares all of
// that, so a wrong guess only fails it. Nothing but a claim may rest on a guess: see step.
func (e *Execution) guess(ctx context.Context, q *query) (wire Wire, _ error) {
	if q.Ready == nil {
		return nil, nil
	}
	release, err := e.takeTurn(ctx)
	if err != nil {
		return nil, err
	}
	sends := e.expectsToSend(q)
	release()
	if sends {
		wire = q.Ready(ctx)
	}
	q.guessed = wire != nil
	return wire, nil
}

// expectsToSend is for a caller who has the turn.
func (e *Execution) expectsToSend(q *query) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	// A claim does not compare an ancestor's aliases.
	if !e.known.calm || e.known.stale || e.known.quarantined || q.aliasSum != "" && len(e.view.marks) > 1 {
		return false
	}
	q.facts = facts{now: time.Now()}
	if q.keySum != "" {
		q.keyPointer = pointer{key: declaredKey(e.session.LedgerID, q.keySum)}
	}
	if q.aliasSum != "" {
		q.aliasPointer = pointer{key: aliasKey(e.session.FamilyID, q.aliasSum)}
	}
	return e.divert(q, decide(q, q.facts, e.view)).verdict == verdictSend
}
