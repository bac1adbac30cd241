package guard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	// maxScopes bounds the actions that an interval remembers. One that is forgotten is claimed anew.
	maxScopes = 1024
	// maxRefusals bounds what Refusals returns.
	maxRefusals = 16
)

// Target is where a connection is going.
type Target struct {
	Host, Origin, Path string
	// WebSocket is false for a tunnel.
	WebSocket bool
	// Rule returns the rule that guards the connection under a grant, or nil.
	Rule func(*gate.Grant) *policy.Rule
	// Note adds what becomes of an open connection to the egress log.
	Note func(verdict, actionID string)
}

func (t Target) request(grant *gate.Grant, rule *policy.Rule) ledger.Request {
	req := ledger.Request{
		Origin: t.Origin, Path: t.Path, Lane: cmp.Or(rule.Lane, t.Host), Operation: "tunnel",
		AllowDivergence: rule.OnDivergence == api.DivergenceAllow, Permit: &grant.Permit,
	}
	if t.WebSocket {
		req.Operation = "websocket"
	}
	return req
}

// check says whether a connection may be made, and what its traffic will come under.
func (g *Guard) check(ctx context.Context, t Target) (s scope, _ *api.Refusal) {
	switch {
	case g.gate.Build:
		return s, gate.Refuse(api.RefusedDenied, "A template's build has no ledger, so it cannot make a guarded connection to %s: give the build a rule that is not guarded.", t.Origin)
	case g.gate.Host.Closing():
		return s, gate.Busy()
	}
	refusal := g.ask(ctx, t, func(rule *policy.Rule, req ledger.Request) error {
		s = scope{rule.Name, req.Lane}
		return g.gate.Execution.CheckOpaque(ctx, req)
	})
	return s, refusal
}

// claim gives an interval the action for a flow's scope. If either ends first, it
// does nothing.
func (g *Guard) claim(in *interval, f *Flow) *api.Refusal {
	// It is the interval's own child, so that Freeze has ended it before the marks are read.
	ctx, cancel := context.WithCancel(in.ctx)
	defer cancel()
	defer context.AfterFunc(f.ctx, cancel)()
	select {
	case in.claiming <- struct{}{}:
		defer func() { <-in.claiming }()
	case <-ctx.Done():
		return nil
	}
	g.mu.Lock()
	action := in.actions[f.scope]
	g.mu.Unlock()
	if action != nil {
		return nil
	}
	refusal := g.ask(ctx, f.target, func(_ *policy.Rule, req ledger.Request) (err error) {
		action, err = g.gate.Execution.ClaimOpaque(ctx, req)
		return err
	})
	if refusal != nil && ctx.Err() != nil {
		return nil
	}
	if refusal != nil {
		return refusal
	}
	f.target.Note(gate.VerdictSent, action.ID())
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(in.actions) == maxScopes {
		clear(in.actions)
	}
	in.actions[f.scope] = action
	return nil
}

// ask calls the ledger under the latest policy.
func (g *Guard) ask(ctx context.Context, t Target, call func(*policy.Rule, ledger.Request) error) *api.Refusal {
	if g.gate.Limits.UsingLedger.Wait(ctx) != nil {
		return gate.Busy()
	}
	for grant := g.gate.Grant(); !grant.Stale; {
		rule := t.Rule(grant)
		if rule == nil {
			return gate.Refuse(api.RefusedDenied, "The policy for %s has just changed, so this connection was refused: try it again.", t.Origin)
		}
		err := call(rule, t.request(grant, rule))
		if refusal, ok := errors.AsType[*api.Refusal](err); ok || err == nil {
			return refusal
		}
		if !errors.Is(err, ledger.ErrOutdated) {
			return gate.Busy()
		}
		grant, err = g.gate.Refresh(ctx)
		if err != nil {
			return ledger.LedgerDown()
		}
	}
	return ledger.Stale()
}

// Remember keeps a refusal for Refusals.
func (g *Guard) Remember(origin string, refusal *api.Refusal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refused = slices.Insert(g.refused, 0, api.RefusedConnection{Time: time.Now().UTC(), Origin: origin, Error: refusal})
	g.refused = g.refused[:min(len(g.refused), maxRefusals)]
}

// Refusals returns why connections were last reset, newest first.
func (g *Guard) Refusals() []api.RefusedConnection {
	g.mu.Lock()
	defer g.mu.Unlock()
	return append([]api.RefusedConnection{}, g.refused...)
}
