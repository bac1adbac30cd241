package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
)

const (
	dnsPort            = 53
	tlsHandshakeRecord = 0x16
)

func (p *Port) accept() {
	connections := p.limits.connections
	// Beyond the limits, connections wait in the kernel.
	for p.limits.connecting.Wait(p.ctx) == nil && connections.Take(p.ctx, 1) {
		conn, err := p.net.TCP.Accept()
		if err != nil {
			connections.Return(1)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			pause(p.ctx, retryPause)
			continue
		}
		p.g.tasks.Go(func() {
			defer func() { _ = conn.Close(); connections.Return(1) }()
			if tcp, ok := conn.(*net.TCPConn); ok {
				defer context.AfterFunc(p.ctx, func() { abort(tcp) })()
				p.route(tcp)
			}
		})
	}
}

// abort resets a connection, so that the guest cannot take the end for a clean one.
func abort(conn *net.TCPConn) { _, _ = conn.SetLinger(0), conn.Close() }

// route serves a connection, and returns when it is over.
func (p *Port) route(tcp *net.TCPConn) {
	to, err := p.net.Destination(tcp)
	if err != nil {
		return
	}
	to = netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
	conn := &sniffed{Conn: tcp, tcp: tcp, port: to.Port()}
	conn.name = p.nameOf(to.Addr())
	if to.Port() == dnsPort && (to.Addr().IsLinkLocalUnicast() || p.grant.Load().tunnel(conn) == nil) {
		p.dns.ServeStream(tcp)
		return
	}
	select {
	case <-p.opened:
	case <-p.ctx.Done():
		return
	}
	// In some protocols the server speaks first, so a tunnel cannot wait for a byte.
	g := p.grant.Load()
	conn.name = p.nameOf(to.Addr())
	if g.policy.Match(conn.name, conn.port) == nil && conn.port != 80 && conn.port != 443 {
		g = p.recheck(p.ctx)
		conn.name = p.nameOf(to.Addr())
	}
	if g.tunnel(conn) != nil {
		p.tunnel(g, conn)
		return
	}
	_ = tcp.SetDeadline(time.Now().Add(headerTimeout))
	secure, err := conn.sniff()
	if errors.Is(err, errNotHTTP) {
		p.note(api.EgressEntry{Host: conn.hostPort(), Verdict: string(api.RefusedDenied)})
		abort(tcp)
	}
	if err != nil {
		return
	}
	if g.tunnel(conn) != nil {
		p.tunnel(g, conn)
		return
	}
	p.serveHTTP(conn, secure)
}

func (p *Port) serveHTTP(conn *sniffed, secure bool) {
	c := &guestConn{Conn: conn, raw: conn, secure: secure, closed: make(chan struct{})}
	if secure {
		server := tls.Server(conn, p.g.tls)
		if server.HandshakeContext(p.ctx) != nil {
			p.note(api.EgressEntry{Host: conn.hostPort(), Verdict: verdictHandshake})
			return
		}
		c.Conn = server
	}
	_ = conn.SetDeadline(time.Time{})
	select {
	case p.handoff <- c:
		<-c.closed
	case <-p.ctx.Done():
	}
}

// resolved remembers a name that could not be worked out from its address later.
func (p *Port) resolved(name string) {
	for _, rule := range p.grant.Load().policy.Rules {
		if rule.Mode == api.ModeTunnel && rule.Host[0] == '*' {
			p.g.names.Add(lookUp{p.session.FamilyID, guestdns.Address(name)}, name)
			return
		}
	}
}

// nameOf returns the name that an address stands for, or else the address.
func (p *Port) nameOf(address netip.Addr) string {
	if address == guestdns.Address(api.GuestAPIHost) {
		return api.GuestAPIHost
	}
	if name, ok := p.grant.Load().names[address]; ok {
		return name
	}
	if name, ok := p.g.names.Get(lookUp{p.session.FamilyID, address}); ok {
		return name
	}
	return address.String()
}
