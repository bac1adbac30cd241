package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
)

// tunnel returns the tunnel rule that covers a connection, or nil.
func (g *grant) tunnel(conn *sniffed) *policy.Rule {
	rule := g.policy.Match(conn.name, conn.port)
	if rule == nil || rule.Mode != api.ModeTunnel {
		return nil
	}
	// Such an address stands for some name, and "*" must not take it literally.
	if address, err := netip.ParseAddr(conn.name); err == nil && guestdns.Range.Contains(address) && rule.Host != conn.name {
		return nil
	}
	return rule
}

func (p *Port) tunnel(g *grant, conn *sniffed) {
	rule := g.tunnel(conn)
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	defer p.track(g, &use{cut: cancel, allowed: func(next *grant) bool { return sameReach(rule, next.tunnel(conn)) }})()

	entry := api.EgressEntry{Host: conn.hostPort(), Rule: rule.Name, Verdict: verdictTunnel}
	if g.standIn != nil { // its bytes could be writes
		entry.Verdict = string(api.RefusedDenied)
		p.note(entry)
		abort(conn.tcp)
		return
	}
	far, err := p.g.dial(ctx, rule, conn.name, conn.port)
	if err != nil {
		entry.Verdict = string(unreachable(conn.name, err).Code)
		p.note(entry)
		abort(conn.tcp)
		return
	}
	p.note(entry)
	_ = conn.SetDeadline(time.Time{})
	defer func() { _ = far.Close() }()
	defer context.AfterFunc(ctx, func() { abort(conn.tcp); _ = far.Close() })()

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

// dial connects to host under a rule, which may send it elsewhere.
func (g *Gateway) dial(ctx context.Context, rule *policy.Rule, host string, port uint16) (net.Conn, error) {
	target := upstream.Target{Host: host, Port: port, PublicOnly: rule.Host == "*"}
	if rule.ConnectTo != "" {
		host, portText, _ := net.SplitHostPort(rule.ConnectTo) // the rule has been validated
		port, _ := strconv.ParseUint(portText, 10, 16)
		target = upstream.Target{Host: host, Port: uint16(port)}
	}
	return g.dialer.Connect(ctx, target)
}

// unreachable explains a failure to connect, without the host's own addresses.
func unreachable(host string, err error) *api.Refusal {
	if errors.Is(err, upstream.ErrPrivate) {
		return refuse(api.RefusedPrivate, "%s leads to a private address, so this request was not sent: an operator must name the host in the policy, and allow the range with hostd's --allow-private-egress.", host)
	}
	return refuse(api.RefusedUnreachable, "%s could not be reached (%s), so this request was not sent: try it again.", host, cause(err))
}

func cause(err error) string {
	if lookUp, ok := errors.AsType[*net.DNSError](err); ok {
		return lookUp.Err
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return clip(certificate.Err.Error(), 200)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	return clip(err.Error(), 200)
}

func hostPort(host string, port uint16) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}
