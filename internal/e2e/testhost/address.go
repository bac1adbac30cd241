package testhost

import (
	"net/netip"
	"os"
	"sync/atomic"
)

// ownIP is a loopback address that no other process picks. A port that was only
// seen to be free could be taken before it is used.
var (
	ownIP    = netip.AddrFrom4([4]byte{127, 64 + byte(os.Getpid()>>16), byte(os.Getpid() >> 8), byte(os.Getpid())})
	lastPort atomic.Uint32
)

// FreeAddress is for a server that must be told where to listen. It stays below
// the ports that the kernel hands out.
func FreeAddress() string { return netip.AddrPortFrom(ownIP, uint16(21000+lastPort.Add(1))).String() }
