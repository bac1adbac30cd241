package gateway

import (
	"context"
	"io"
	"net/url"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guard"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/standin"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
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
	if g.Staged {
		// It may have been promoted a moment ago.
		if latest := p.gate.Recheck(p.gate.Ctx); tunnelRule(latest, conn) != nil {
			g = latest
		}
	}
	rule := tunnelRule(g, conn)
	ctx, cancel := context.WithCancel(p.gate.Ctx)
	defer cancel()
	allowed := func(next *gate.Grant) bool { return !next.Staged && gate.SameReach(rule, tunnelRule(next, conn)) }
	defer p.gate.Track(g, &gate.Use{Cut: cancel, Allowed: allowed})()

	origin := gate.Origin("tcp", conn.name, conn.port)
	note := func(verdict, actionID string) {
		p.gate.Note(api.EgressEntry{Host: conn.hostPort(), Rule: rule.Name, Verdict: verdict, ActionID: actionID})
	}
	refuse := func(refusal *api.Refusal) {
		p.guard.Remember(origin, refusal)
		note(string(refusal.Code), refusal.ActionID())
		delivery.Abort(conn.TCP)
	}
	if g.Staged {
		refuse(ledger.CannotStage("a tunnel could carry any write"))
		return
	}
	server := conn.name
	dial := func() (io.ReadWriteCloser, error) { return g.Dial(ctx, rule, conn.name, conn.port) }
	if g.StandIn != nil {
		peer := &gate.Peer{}
		answer, done := g.StandIn(ctx, gate.StandInRequest{
			Method: api.MethodConnect, Host: conn.name, URL: &url.URL{Path: "/"}, Rule: rule.Name, Write: true, Peer: peer,
		})
		defer done()
		server = "The test server for " + conn.name
		dial = func() (io.ReadWriteCloser, error) { return standin.Tunnel(ctx, p.gate.Host, peer, func() { answer() }) }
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
	far, err := dial()
	if err != nil {
		refuse(gate.Unreachable(server, err))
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
func splice(near, far io.ReadWriter, cut func()) {
	pump := func(to, from io.ReadWriter) {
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
