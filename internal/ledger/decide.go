package ledger

import (
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// maxListed bounds the actions that a hold names.
const maxListed = 10

type verdict int

const (
	verdictStale verdict = iota + 1
	verdictConflict
	verdictWait
	verdictAnswer
	verdictHold
	verdictSend
)

type decision struct {
	verdict verdict
	// actions are those answered from, in conflict, or holding the request.
	actions []*record
	// twin is the request to wait for.
	twin *ticket
}

// facts is what a decision needs besides the request and the view.
type facts struct {
	stale bool
	// byKey and byAlias are what the declared key and the alias point at.
	byKey, byAlias *record
	now            time.Time
}

// decide applies the ledger's rules in order. It changes nothing.
func decide(q *query, f facts, v *view) decision {
	if f.stale {
		return decision{verdict: verdictStale}
	}
	if r := named(q, f); r != nil && q.matches(r) {
		return decision{verdict: verdictAnswer, actions: []*record{r}}
	} else if r != nil {
		return decision{verdict: verdictConflict, actions: []*record{r}}
	}
	if twins := v.twins[q.fingerprint]; len(twins) > 0 {
		return decision{verdict: verdictWait, twin: twins[0]}
	}
	// With no twin open, none of these is open, so the oldest is missed.
	if same := v.byPrint[q.fingerprint]; len(same) > 0 {
		return decision{verdict: verdictAnswer, actions: []*record{same[0]}}
	}
	if alike := v.missedLike(1, q.GistSum); q.takesGist() && len(alike) > 0 {
		return decision{verdict: verdictAnswer, actions: alike}
	}
	if holders := v.holding(q); len(holders) > 0 {
		return decision{verdict: verdictHold, actions: holders}
	}
	if !q.AllowDivergence {
		if t := v.openDoubt(q); t != nil {
			return decision{verdict: verdictWait, twin: t}
		}
	}
	return decision{verdict: verdictSend}
}

// named returns the binding action that the request's key or alias stands for.
func named(q *query, f facts) *record {
	if r := f.byKey; r != nil && r.binds() && r.Release == nil {
		lapsed := q.KeyWindow > 0 && r.State == api.ActionDone && f.now.Sub(r.FinishedAt) >= q.KeyWindow
		if !lapsed {
			return r
		}
	}
	if r := f.byAlias; r != nil && r.binds() {
		return r
	}
	return nil
}

// mayHold reports whether an unseen action can hold any request at all.
//
// A guest that was told of a doubt still does not know the outcome when a late
// result ends it, and would word its request anew. So that hold lasts until a
// person has looked at the action, or the guest has had all there is to tell.
func (v *view) mayHold(r *record) bool {
	settled := r.Resolution != nil || r.State == api.ActionDone && !r.Answered
	return r.binds() && !v.waived(r) && (!v.told(r) || !settled)
}

// openDoubt returns an open request on q's lane whose answer is word of a doubt.
// A guest can read that and reword before it settles, and seen or lost it may
// hold q, so being open must not excuse it.
func (v *view) openDoubt(q *query) *ticket {
	for at, tickets := range v.open {
		r := v.unseen[at]
		if r == nil || !v.mayHold(r) || r.Lane != q.Lane && r.Origin != q.Origin {
			continue
		}
		otherKey := r.ScopeSum != "" && r.ScopeSum == q.scopeSum && r.KeySum != q.keySum
		for _, t := range tickets {
			if !otherKey && (t.refused || r.State == api.ActionInDoubt) {
				return t
			}
		}
	}
	return nil
}

// holding returns the oldest of the missed actions that hold the request.
func (v *view) holding(q *query) []*record {
	if q.AllowDivergence {
		return v.missedLike(maxListed, q.heldBySums...)
	}
	var found []*record
	collect := func(candidates []*record) {
		taken := 0
		for _, r := range candidates {
			sameTarget := r.Method == q.Method && r.Path == q.Path
			if v.missed(r) && (sameTarget || !v.told(r)) {
				found = append(found, r)
				if taken++; taken == maxListed {
					return
				}
			}
		}
	}
	for _, p := range places(q.Lane, q.Origin) {
		for g, candidates := range v.holders[p] {
			// In the request's own scope, only its own key holds it.
			ownScope := g.scope != "" && g.scope == q.scopeSum
			if !ownScope && (g.method == "" || g.method == q.Method && g.path == q.Path) {
				collect(candidates)
			}
		}
	}
	collect(v.byKey[q.keySum])
	slices.SortFunc(found, byAge)
	found = slices.Compact(found)
	return found[:min(len(found), maxListed)]
}
