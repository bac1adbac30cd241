package gateway

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guard"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// tunnelRule returns the rule that makes a connection a tunnel, guarded or not, or nil.
func tunnelRule(g *gate.Grant, conn *sniffed) *policy.Rule {
	rule := g.Policy.Match(conn.name, conn.port)
	if rule == nil || !rule.Tunnels() || guestdns.NameUnknown(conn.name, rule.Host) {
		return nil
	}
	return rule
}

func (p *Port) tunnel(g *gate.Grant, conn *sniffed) {
	rule := tunnelRule(g, conn)
	ctx, cancel := context.WithCancel(p.gate.Ctx)
	defer cancel()
	defer p.gate.Track(g, &gate.Use{Cut: cancel, Allowed: func(next *gate.Grant) bool { return gate.SameReach(rule, tunnelRule(next, conn)) }})()

	origin := gate.Origin("tcp", conn.name, conn.port)
	note := func(verdict, actionID string) {
		p.gate.Note(api.EgressEntry{Host: conn.hostPort(), Rule: rule.Name, Verdict: verdict, ActionID: actionID})
	}
	refuse := func(refusal *api.Refusal) {
		p.guard.Remember(origin, refusal)
		note(string(refusal.Code), refusal.ActionID())
		delivery.Abort(conn.TCP)
	}
	if g.StandIn != nil {
		refuse(gate.Refuse(api.RefusedDenied, "A drill opens no tunnel, since writes could pass through it unseen: do without it."))
		return
	}
	near, verdict := guard.Conn(conn), gate.VerdictTunnel
	if rule.Mode == api.ModeGuarded {
		flow, refusal := p.guard.Open(ctx, guard.Target{
			Host: conn.name, Origin: origin, Note: note,
			Rule: func(latest *gate.Grant) *policy.Rule { return guardedRule(latest, conn) },
		}, conn.TCP)
		if refusal != nil {
			refuse(refusal)
			return
		}
		defer flow.End()
		near, verdict = flow.Wrap(conn), gate.VerdictGuarded
	}
	far, err := p.gate.Host.Dial(ctx, rule, conn.name, conn.port)
	if err != nil {
		refuse(gate.Unreachable(conn.name, err))
		return
	}
	note(verdict, "")
	_ = conn.SetDeadline(time.Time{})
	defer func() { _ = far.Close() }()
	defer context.AfterFunc(ctx, func() { delivery.Abort(conn.TCP); _ = far.Close() })()
	splice(near, far, cancel)
}

func guardedRule(g *gate.Grant, conn *sniffed) *policy.Rule {
	rule := tunnelRule(g, conn)
	if rule == nil || rule.Mode != api.ModeGuarded {
		return nil
	}
	return rule
}

// splice copies each way until both have ended. If either fails, it calls cut to end the other.
func splice(near, far net.Conn, cut func()) {
	pump := func(to, from net.Conn) {
		_, err := io.Copy(to, from)
		if half, ok := to.(halfCloser); err != nil || !ok || half.CloseWrite() != nil {
			cut()
		}
	}
	var pumps sync.WaitGroup
	pumps.Go(func() { pump(far, near) })
	pump(near, far)
	pumps.Wait()
}
