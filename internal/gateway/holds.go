package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gitpush"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// Holds returns when each hold on a session that runs on this host began.
func (g *Gateway) Holds(ctx context.Context) (since []time.Time, _ error) {
	for _, p := range g.allPorts() {
		s, err := p.gate.LatestSession(ctx)
		if api.HasCode(err, api.CodeNotFound) {
			continue
		}
		if err == nil {
			err = g.AddHolds(ctx, s)
		}
		if err != nil {
			return nil, err
		}
		for _, hold := range s.Holds {
			since = append(since, hold.Since)
		}
	}
	return since, nil
}

// AddHolds fills in the Holds of sessions of one project, wherever they run.
func (g *Gateway) AddHolds(ctx context.Context, sessions ...*catalog.Session) error {
	holds, err := g.cfg.Ledger.Holds(ctx, sessions...)
	for _, s := range sessions {
		if len(holds[s.ID]) == 0 {
			continue
		}
		rules, err := g.rulesOf(ctx, s)
		if err != nil {
			return err
		}
		s.Holds = slices.DeleteFunc(holds[s.ID], func(h api.Hold) bool { return !holdsWrite(gate.RuleFor(rules, h.Origin), h.Path) })
	}
	return err
}

// Holders is the ledger's, less the actions that the session's policy lets it pass.
func (g *Gateway) Holders(ctx context.Context, s *catalog.Session, cursor string) (api.Page[api.Action], error) {
	page, err := g.cfg.Ledger.Holders(ctx, s, cursor)
	if err != nil {
		return page, err
	}
	rules, err := g.rulesOf(ctx, s)
	if err != nil {
		return page, err
	}
	page.Items = slices.DeleteFunc(page.Items, func(action api.Action) bool {
		onLane := func(rule *policy.Rule) bool {
			return holdsWrite(rule, "") && cmp.Or(rule.Lane, rule.Host) == action.Lane
		}
		return !holdsWrite(gate.RuleFor(rules, action.Origin), action.Path) && !slices.ContainsFunc(rules.Rules, onLane)
	})
	return page, nil
}

func (g *Gateway) rulesOf(ctx context.Context, s *catalog.Session) (*policy.Policy, error) {
	granted, err := g.host.ReadPolicy(ctx, s.Project, s.PolicyID)
	if api.HasCode(err, api.CodeNotFound) {
		return &policy.Policy{}, nil // a session that has ended does not keep its policy
	}
	if err != nil {
		return nil, err
	}
	return granted.Policy, nil
}

// holdsWrite reports whether a write to path can be held under rule, which may be nil.
func holdsWrite(rule *policy.Rule, path string) bool {
	if rule == nil || !rule.UsesLedger() {
		return false
	}
	return rule.OnDivergence != api.DivergenceAllow || rule.HoldsRefs && strings.HasSuffix(path, gitpush.Path)
}
