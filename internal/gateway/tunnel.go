package gateway

import (
	"context"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// tunnelRule returns the tunnel rule that covers a connection, or nil.
func tunnelRule(g *gate.Grant, conn *sniffed) *policy.Rule {
	rule := g.Policy.Match(conn.name, conn.port)
	if rule == nil || rule.Mode != api.ModeTunnel {
		return nil
	}
	// Such an address stands for some name, and "*" must not take it literally.
	if address, err := netip.ParseAddr(conn.name); err == nil && guestdns.Range.Contains(address) && rule.Host != conn.name {
		return nil
	}
	return rule
}

func (p *Port) tunnel(g *gate.Grant, conn *sniffed) {
	rule := tunnelRule(g, conn)
	ctx, cancel := context.WithCancel(p.gate.Ctx)
	defer cancel()
	defer p.gate.Track(g, &gate.Use{Cut: cancel, Allowed: func(next *gate.Grant) bool { return gate.SameReach(rule, tunnelRule(next, conn)) }})()

	entry := api.EgressEntry{Host: conn.hostPort(), Rule: rule.Name, Verdict: gate.VerdictTunnel}
	if g.StandIn != nil { // its bytes could be writes
		entry.Verdict = string(api.RefusedDenied)
		p.gate.Note(entry)
		delivery.Abort(conn.TCP)
		return
	}
	far, err := p.gate.Host.Dial(ctx, rule, conn.name, conn.port)
	if err != nil {
		entry.Verdict = string(gate.Unreachable(conn.name, err).Code)
		p.gate.Note(entry)
		delivery.Abort(conn.TCP)
		return
	}
	p.gate.Note(entry)
	_ = conn.SetDeadline(time.Time{})
	defer func() { _ = far.Close() }()
	defer context.AfterFunc(ctx, func() { delivery.Abort(conn.TCP); _ = far.Close() })()

	pump := func(to net.Conn, from io.Reader) {
		_, err := io.Copy(to, from)
		if half, ok := to.(halfCloser); err != nil || !ok || half.CloseWrite() != nil {
			cancel()
		}
	}
	var pumps sync.WaitGroup
	pumps.Go(func() { pump(far, conn) })
	pump(conn, far)
	pumps.Wait()
}
