package gateway

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/email"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/web"
)

const (
	dnsPort            = 53
	tlsHandshakeRecord = 0x16
)

func (p *Port) accept() {
	connections := p.gate.Limits.Connections
	// Beyond the limits, connections wait in the kernel.
	for p.gate.Limits.Connecting.Wait(p.gate.Ctx) == nil && connections.Take(p.gate.Ctx, 1) {
		conn, err := p.net.TCP.Accept()
		if err != nil {
			connections.Return(1)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			gate.BackOff(p.gate.Ctx)
			continue
		}
		p.g.host.Tasks.Go(func() {
			defer func() { _ = conn.Close(); connections.Return(1) }()
			if tcp, ok := conn.(*net.TCPConn); ok {
				p.conns.Store(tcp, true)
				defer p.conns.Delete(tcp)
				defer context.AfterFunc(p.gate.Ctx, func() { delivery.Abort(tcp) })()
				p.route(tcp)
			}
		})
	}
}

// route serves a connection, and returns when it is over.
func (p *Port) route(tcp *net.TCPConn) {
	to, err := p.net.Destination(tcp)
	if err != nil {
		return
	}
	to = netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
	conn := &sniffed{Conn: &delivery.Conn{Conn: tcp, TCP: tcp}, port: to.Port()}
	conn.name = p.nameOf(to.Addr())
	if to.Port() == dnsPort && (to.Addr().IsLinkLocalUnicast() || tunnelRule(p.gate.Grant(), conn) == nil) {
		p.dns.ServeStream(tcp)
		return
	}
	select {
	case <-p.opened:
	case <-p.gate.Ctx.Done():
		return
	}
	// In some protocols the server speaks first, so neither a tunnel nor SMTP can wait for a byte.
	g := p.gate.Grant()
	conn.name = p.nameOf(to.Addr())
	if g.Policy.Covering(conn.name, conn.port) == nil && conn.port != 80 && conn.port != 443 {
		g = p.gate.Recheck(p.gate.Ctx)
		conn.name = p.nameOf(to.Addr())
	}
	if tunnelRule(g, conn) != nil {
		p.tunnel(g, conn)
		return
	}
	if speaksMail(g, conn) && !email.StartsWithTLS(conn.port) {
		p.serveMail(conn, false)
		return
	}
	_ = tcp.SetDeadline(time.Now().Add(web.HeaderTimeout))
	secure, err := conn.sniff()
	if errors.Is(err, errNotHTTP) {
		p.gate.Note(api.EgressEntry{Host: conn.hostPort(), Verdict: string(api.RefusedDenied)})
		delivery.Abort(tcp)
	}
	if err != nil {
		return
	}
	switch {
	case tunnelRule(g, conn) != nil:
		p.tunnel(g, conn)
	case secure && speaksMail(g, conn):
		p.serveMail(conn, true)
	default:
		p.serveHTTP(conn, secure)
	}
}

func (p *Port) serveHTTP(conn *sniffed, secure bool) {
	c := &web.Conn{Conn: conn, Raw: conn.Conn, Name: conn.name, Port: conn.port, Secure: secure}
	if secure {
		server, err := p.endTLS(conn)
		if err != nil {
			return
		}
		c.Conn = server
	}
	_ = conn.SetDeadline(time.Time{})
	p.http.ServeConn(c)
}

// resolved remembers a name that could not be worked out from its address later.
func (p *Port) resolved(name string) {
	for _, rule := range p.gate.Grant().Policy.Rules {
		namesNoHost := rule.Tunnels() || rule.Protocol == api.ProtocolSMTP
		if namesNoHost && rule.Host[0] == '*' {
			p.g.names.Add(lookUp{p.gate.Session.FamilyID, guestdns.Address(name)}, name)
			return
		}
	}
}

// nameOf returns the name that an address stands for, or else the address.
func (p *Port) nameOf(address netip.Addr) string {
	if address == guestdns.Address(api.GuestAPIHost) {
		return api.GuestAPIHost
	}
	if name, ok := p.gate.Grant().Names[address]; ok {
		return name
	}
	if name, ok := p.g.names.Get(lookUp{p.gate.Session.FamilyID, address}); ok {
		return name
	}
	return address.String()
}
