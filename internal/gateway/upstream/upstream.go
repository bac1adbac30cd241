// Package upstream opens the gateway's connections to the outside, and keeps
// them away from the host and its private networks.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"
)

const dialTimeout = 15 * time.Second

// ErrPrivate means that a host has no address that a guest may reach.
var ErrPrivate = errors.New("it has only private addresses")

// notPublic adds to what netip.Addr's own methods know.
var notPublic = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),    // carrier NAT, overlay networks and some metadata services
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b:1::/48"),
	netip.MustParsePrefix("2001::/32"), // Teredo and 6to4 wrap IPv4 addresses
	netip.MustParsePrefix("2002::/16"),
	netip.MustParsePrefix("fec0::/10"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// Public reports whether an address belongs to the internet at large.
func Public(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !within(notPublic, addr)
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// Dialer connects to hosts by name. Its zero value reaches public ones only.
type Dialer struct {
	// AllowPrivate lists the other ranges that the operator has opened.
	AllowPrivate []netip.Prefix
	// Resolve and Dial replace the system's, if they are set.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
}

// Target is where to connect.
type Target struct {
	Host string
	Port uint16
	// PublicOnly sets aside the Dialer's AllowPrivate.
	PublicOnly bool
}

// Connect resolves the target once and dials the addresses that it checked, so
// a name cannot change between the check and the use.
func (d *Dialer) Connect(ctx context.Context, to Target) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	found, err := d.resolve(ctx, to.Host)
	if err != nil {
		return nil, err
	}
	var allowed []netip.Addr
	for _, addr := range found {
		addr = addr.Unmap()
		if Public(addr) || !to.PublicOnly && within(d.AllowPrivate, addr) {
			allowed = append(allowed, addr)
		}
	}
	err = fmt.Errorf("%s: %w", to.Host, ErrPrivate)
	for i, addr := range allowed {
		// An address that drops packets must leave time for the next.
		deadline, _ := ctx.Deadline()
		attempt, cancel := context.WithTimeout(ctx, max(time.Until(deadline)/time.Duration(len(allowed)-i), 2*time.Second))
		var conn net.Conn
		conn, err = d.dial(attempt, netip.AddrPortFrom(addr, to.Port))
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (d *Dialer) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	if d.Resolve != nil {
		return d.Resolve(ctx, host)
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

func (d *Dialer) dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	if d.Dial != nil {
		return d.Dial(ctx, to)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", to.String())
}
