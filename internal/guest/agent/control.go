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
	if s.answer(conn, call, err) && string(call.Field(0)) == guest.CallFreeze {
		// In a copy of this guest no thaw comes: the handshake resets the connection.
		call, err = guest.ReadMessage(conn)
		if err == nil {
			s.answer(conn, call, nil)
		}
	}
}

// answer obeys a call, unless reading it failed, and reports whether all went well.
func (s *server) answer(conn net.Conn, call guest.Message, err error) bool {
	var inside net.Conn
	var answer guest.Message
	if err == nil {
		answer, err = s.report(call)
	}
	if err == nil && answer == nil {
		inside, err = s.obey(call, peer(conn))
	}
	if err != nil {
		problem := api.ToProblem(err)
		answer = guest.Message{[]byte(problem.Code), []byte(problem.Detail)}
	}
	_ = answer.Send(conn) // if this fails, hostd has gone, and a tunnel ends at once
	if inside != nil {
		// Wrapped, they are copied plainly, which starts sooner than a splice.
		tunnel.Join(tunnel.Conn{Conn: conn, Reader: conn}, tunnel.Conn{Conn: inside, Reader: inside})
	}
	return err == nil
}

// report returns the answer to a call that only asks, and nil for any other.
func (s *server) report(call guest.Message) (guest.Message, error) {
	switch string(call.Field(0)) {
	case guest.CallAbilities:
		return guest.Message{nil, guest.OwnAbilities()}, nil
	case guest.CallVitals:
		return guest.Message{nil, {byte(s.vitals.take())}}, nil
	case guest.CallFreed:
		return guest.Message{nil, {byte(muchFreed())}}, nil
	case guest.CallFree:
		return findFree(call.Field(1), call.Field(2))
	}
	return nil, nil
}

// obey returns a connection if the call is for a tunnel.
func (s *server) obey(call guest.Message, caller netip.AddrPort) (net.Conn, error) {
	switch string(call.Field(0)) {
	case guest.CallHandshake:
		return nil, s.handshake(call, caller)
	case guest.CallRehearse:
		return nil, s.rehearse(call, caller)
	case guest.CallClock:
		now, err := guest.ParseClock(call)
		if err != nil {
			return nil, err
		}
		return nil, setClock(now)
	case guest.CallEcho:
		return echo()
	case guest.CallFreeze:
		return nil, s.workload.freeze(guest.Capture{ID: string(call.Field(1))})
	case guest.CallThaw:
		return nil, s.workload.thaw(guest.Capture{ID: string(call.Field(1))})
	case guest.CallConnect:
		return connect(call.Field(1))
	}
	return nil, api.Errorf(api.CodeInvalid, "this guest's agent has no call %q: build its template again", call.Field(0))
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
