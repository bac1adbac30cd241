// Package network gives each execution a sealed network namespace: one tap,
// no uplink, and a rule that hands every TCP connection to hostd. The host's
// own routes and firewall are never touched.
//
// A namespace has no name and no mount. Its VMM and hostd's sockets keep it
// alive, so it cannot outlast them.
package network

import (
	"net"
	"net/netip"
)

// Every guest has the same addresses, so a snapshot is valid on any host.
// Snapshots hold them, which means that they can never change.
var (
	GatewayIP  = netip.MustParseAddr("169.254.77.1")
	GuestIP    = netip.MustParseAddr("169.254.77.2")
	GatewayMAC = net.HardwareAddr{0x06, 0xca, 0x12, 0x00, 0x00, 0x01}
	GuestMAC   = net.HardwareAddr{0x06, 0xca, 0x12, 0x00, 0x00, 0x02}
)

// Tap is the name of the device that the VMM opens.
const Tap = "tap0"

const (
	prefixBits  = 30
	gatewayPort = 15001
	dnsPort     = 53
)
