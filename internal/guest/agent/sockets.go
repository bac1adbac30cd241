package agent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

// socketID is the kernel's struct inet_diag_sockid: two ports, two addresses,
// an interface and a cookie. The netlink package would leave the cookie out of
// a destroy, and if the connection had closed meanwhile, the kernel would then
// destroy the listener on its port.
type socketID [48]byte

func (id socketID) ends(family uint8) (local, remote netip.AddrPort) {
	end := func(port, address []byte) netip.AddrPort {
		ip := netip.AddrFrom16([16]byte(address)).Unmap()
		if family == unix.AF_INET {
			ip = netip.AddrFrom4([4]byte(address))
		}
		return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(port))
	}
	return end(id[0:], id[4:]), end(id[2:], id[20:])
}

// diagnose sends a struct inet_diag_req_v2 about connected TCP sockets.
func diagnose(command, flags int, family uint8, id socketID) ([][]byte, error) {
	const connected = ^uint32(1<<netlink.TCP_LISTEN | 1<<netlink.TCP_TIME_WAIT)
	request := nl.NewNetlinkRequest(command, flags)
	request.AddRawData(append(binary.NativeEndian.AppendUint32([]byte{family, unix.IPPROTO_TCP, 0, 0}, connected), id[:]...))
	return request.Execute(unix.NETLINK_INET_DIAG, 0)
}

// resetConnections fails every TCP connection that crosses the link, but for
// the caller's. Their other ends were in another namespace, so a reader would
// wait for ever.
func resetConnections(caller netip.AddrPort) error {
	sawCaller := false
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		sockets, err := diagnose(nl.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP, family, socketID{})
		if err != nil {
			return fmt.Errorf("list sockets: %w", err)
		}
		for _, socket := range sockets {
			id := socketID(socket[4:])
			switch local, remote := id.ends(family); {
			case remote == caller && local.Port() == guest.Port:
				sawCaller = true
			case local.Addr() == network.GuestIP && remote.Addr() != network.GuestIP:
				_, err := diagnose(nl.SOCK_DESTROY, unix.NLM_F_ACK, family, id)
				if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ESTALE) {
					return fmt.Errorf("the one to %s: %w", remote, err)
				}
			}
		}
	}
	if !sawCaller {
		// A kernel that cannot list sockets may just report none.
		return errors.New("the kernel did not list this request's own socket: it needs tcp_diag")
	}
	return nil
}
