package agent

import (
	"encoding/binary"
	"net"
	"net/netip"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/tunnel"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

func (s *server) serveControl(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // the guest is out of memory or of files, for now
			continue
		}
		go s.control(conn)
	}
}

func (s *server) control(conn net.Conn) {
	defer conn.Close()
	call, err := guest.ReadMessage(conn)
	if err != nil {
		return
	}
	var inside net.Conn
	switch name := call.Field(0); string(name) {
	case guest.CallHandshake:
		err = s.handshake(call, peer(conn))
	case guest.CallFreeze:
		err = s.workload.freeze(guest.Capture{ID: string(call.Field(1))})
	case guest.CallThaw:
		err = s.workload.thaw(guest.Capture{ID: string(call.Field(1))})
	case guest.CallConnect:
		inside, err = connect(call.Field(1))
	default:
		err = api.Errorf(api.CodeInvalid, "this guest's agent has no call %q: build its template again", name)
	}
	var answer guest.Message
	if err != nil {
		problem := api.ToProblem(err)
		answer = guest.Message{[]byte(problem.Code), []byte(problem.Detail)}
	}
	_ = answer.Send(conn) // if this fails, hostd has gone, and a tunnel ends at once
	if inside != nil {
		// Wrapped, they are copied plainly, which starts sooner than a splice.
		tunnel.Join(tunnel.Conn{Conn: conn, Reader: conn}, tunnel.Conn{Conn: inside, Reader: inside})
	}
}

var ownAddresses = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback(), network.GuestIP}

// connect works from inside the guest, where loopback listeners count too. The
// agent's own ports turn such a connection away.
func connect(field []byte) (net.Conn, error) {
	if len(field) != 2 {
		return nil, api.Errorf(api.CodeInvalid, "a port has two bytes")
	}
	port := binary.BigEndian.Uint16(field)
	var firstErr error
	for _, address := range ownAddresses {
		conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, port)))
		if err == nil {
			return conn, nil
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	return nil, api.Errorf(api.CodeGuestFailed, "nothing in the guest answers on port %d (%v): start its server first", port, firstErr)
}
