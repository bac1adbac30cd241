package agent

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"syscall"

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

// sockets is a line to the kernel's socket diagnostics.
type sockets struct {
	fd      int
	replies []byte
}

func openSockets() (*sockets, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_INET_DIAG)
	if err != nil {
		return nil, fmt.Errorf("open the kernel's socket diagnostics: %w", err)
	}
	// The kernel sends a reader of this much no more at a time.
	return &sockets{fd: fd, replies: make([]byte, 8<<10)}, nil
}

// diagnose sends a struct inet_diag_req_v2 about connected TCP sockets, and
// returns the sockets that the kernel lists.
func (s *sockets) diagnose(command, flags uint16, family uint8, id socketID) (listed []socketID, _ error) {
	const connected = ^uint32(1<<unix.BPF_TCP_LISTEN | 1<<unix.BPF_TCP_TIME_WAIT)
	var request [unix.SizeofNlMsghdr + 8 + len(id)]byte
	binary.NativeEndian.PutUint32(request[0:], uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], command)
	binary.NativeEndian.PutUint16(request[6:], flags|unix.NLM_F_REQUEST)
	body := request[unix.SizeofNlMsghdr:]
	body[0], body[1] = family, unix.IPPROTO_TCP
	binary.NativeEndian.PutUint32(body[4:], connected)
	copy(body[8:], id[:])
	if _, err := unix.Write(s.fd, request[:]); err != nil {
		return nil, err
	}
	for {
		n, err := unix.Read(s.fd, s.replies)
		if err != nil {
			return nil, err
		}
		replies, err := syscall.ParseNetlinkMessage(s.replies[:n])
		if err != nil {
			return nil, err
		}
		for _, reply := range replies {
			if kind := reply.Header.Type; kind != unix.NLMSG_DONE && kind != unix.NLMSG_ERROR {
				listed = append(listed, socketID(reply.Data[4:]))
			} else if code := int32(binary.NativeEndian.Uint32(reply.Data)); code != 0 {
				return nil, unix.Errno(-code)
			} else {
				return listed, nil
			}
		}
	}
}

// reset fails each TCP connection for which doomed reports true.
func (s *sockets) reset(doomed func(local, remote netip.AddrPort) bool) error {
	for _, family := range []uint8{unix.AF_INET, unix.AF_INET6} {
		listed, err := s.diagnose(unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP, family, socketID{})
		if err != nil {
			return fmt.Errorf("list sockets: %w", err)
		}
		for _, id := range listed {
			if local, remote := id.ends(family); doomed(local, remote) {
				_, err := s.diagnose(unix.SOCK_DESTROY, unix.NLM_F_ACK, family, id)
				if err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ESTALE) {
					return fmt.Errorf("the one to %s: %w", remote, err)
				}
			}
		}
	}
	return nil
}

// resetOutside fails every TCP connection that crosses the link, a container's
// too, but for the caller's. Their other ends were in another namespace of the
// host, so a reader would wait for ever.
func (r *renewer) resetOutside(caller netip.AddrPort) error {
	containers, err := findContainers(r.forwarding)
	defer containers.close()
	if err != nil {
		return fmt.Errorf("find the network namespaces: %w", err)
	}
	outside := func(remote netip.Addr) bool {
		return remote.Is4() && !remote.IsLoopback() && remote != network.GuestIP && !containers.addresses[remote]
	}
	for _, s := range containers.sockets {
		if err := s.reset(func(_, remote netip.AddrPort) bool { return outside(remote.Addr()) }); err != nil {
			return err
		}
	}
	sawCaller := false
	err = r.sockets.reset(func(local, remote netip.AddrPort) bool {
		if remote == caller && local.Port() == guest.ControlPort {
			sawCaller = true
			return false
		}
		return local.Addr() == network.GuestIP && outside(remote.Addr())
	})
	if err == nil && !sawCaller {
		// A kernel that cannot list sockets may just report none.
		return errors.New("the kernel did not list this call's own socket: it needs tcp_diag")
	}
	return err
}
