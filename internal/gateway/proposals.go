package gateway

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/email"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/web"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
)

// Approve sends a proposal, in the name of ctx's actor. Its session need not be running, or on this host.
func (g *Gateway) Approve(ctx context.Context, project, id, key string) (api.Proposal, error) {
	d := g.newDispatcher(ctx)
	defer d.close()
	return g.cfg.Ledger.Approve(d.ctx, project, id, key, d.plan)
}

// Promote is Approve for all of a staged session's proposals. See ledger.Ledger.Promote.
func (g *Gateway) Promote(ctx context.Context, project string, req api.PromotionCreate) (api.Promotion, error) {
	d := g.newDispatcher(ctx)
	defer d.close()
	return g.cfg.Ledger.Promote(d.ctx, project, req, d.plan)
}

// dispatcher is the gateway's part in sending one session's proposals.
type dispatcher struct {
	host *gate.Host
	// ctx ends with the caller's, or with the gateway.
	ctx   context.Context
	close func()
	gate  *gate.Gate
	grant *gate.Grant
}

func (g *Gateway) newDispatcher(ctx context.Context) *dispatcher {
	own, cancel := context.WithCancel(catalog.WithActor(tracing.Carry(g.host.Life, ctx), catalog.ActorOf(ctx)))
	d, unlink, answered := &dispatcher{host: g.host, ctx: own}, context.AfterFunc(ctx, cancel), g.host.AwaitAnswer()
	d.close = func() {
		unlink()
		cancel()
		d.dropGrant()
		answered()
	}
	return d
}

func (d *dispatcher) dropGrant() {
	if d.grant != nil {
		d.grant.CloseIdle()
		d.grant = nil
	}
}

// plan is a ledger.Planner.
func (d *dispatcher) plan(ctx context.Context, s *catalog.Session, m *ledger.Message, outdated bool) (none ledger.Request, _ ledger.Connect, _ func(), err error) {
	if d.host.Closing() {
		return none, nil, nil, api.Errorf(api.CodeUnavailable, "hostd is stopping: try again once it is back")
	}
	if d.gate == nil {
		d.gate = d.host.NewGate(s, false, nil, nil)
		d.gate.Ctx = d.ctx
	}
	if outdated || d.grant == nil {
		d.dropGrant()
		if d.grant, err = d.host.ReadPolicy(ctx, s.Project, s.PolicyID); err != nil {
			return none, nil, nil, err
		}
	}
	if id := s.DrillID(); id != "" && d.grant.StandIn == nil {
		// This holds even if someone has given the session a real policy.
		return none, nil, nil, gate.Refuse(api.RefusedDenied, "Its session belongs to drill %s, whose writes go only to a stand-in, and this host has none for it: leave it to the drill.", id)
	}
	if m.Protocol == api.ProtocolSMTP {
		return email.Plan(d.gate, d.grant, m)
	}
	return web.Plan(d.gate, d.grant, m)
}
