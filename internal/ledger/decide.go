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
	// verdictPropose comes of Execution.divert.
	verdictPropose
)

type decision struct {
	verdict verdict
	// actions are those answered from, in conflict, or holding the request.
	actions []*record
	// twin is the request to wait for.
	twin *ticket
	// proposal is the one that the request has made or joined.
	proposal *proposal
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
		if t := v.refusalUnderway(q); t != nil {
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

// mayHold reports whether an unseen action is a reason to hold back other writes.
// Which writes is for holding to say.
//
// An action holds if it took effect, or may have, and has not been waived. If the
// guest was told in_doubt or already_happened in place of the answer, the hold also
// ends once an operator has resolved the action, or it is done with no answer to replay.
//
// A late answer from upstream does not end it. Say a charge times out, the guest is
// told in_doubt, and then upstream's 200 is recorded. The ledger knows that the charge
// was made, but the guest does not, and may try again in other words and pay twice.
// So the action holds until the guest repeats the request and sees that 200. Nor does
// a reconciler's word end it, since no person has then seen what the guest is doing.
func (v *view) mayHold(r *record) bool {
	resolved := r.Resolution != nil
	nothingToReplay := r.State == api.ActionDone && !r.Answered
	toldEnough := v.told(r) && !r.reconciled() && (resolved || nothingToReplay)
	return r.binds() && !v.waived(r) && !toldEnough
}

// refusalUnderway returns an open request that q must wait for, or nil: one that is
// being told in_doubt or already_happened about an action that could hold q.
//
// An action with an open request is not missed, so it holds nothing, and a guest can
// make several writes at once. But a guest can act on a refusal before the gateway
// knows that it was read. Say a charge gets in_doubt, and the agent at once sends it
// again in other words. The first request is still open, so the second would be sent,
// and might pay twice. Instead it waits for the first to close, and is then held.
func (v *view) refusalUnderway(q *query) *ticket {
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
				taken++
				if taken == maxListed {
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
