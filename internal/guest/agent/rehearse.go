package agent

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// echoPatience ends an echo server that nothing reaches.
const echoPatience = 10 * time.Second

// rehearse is a handshake with no thaw. The real one renews everything again, but
// need not look for what is stale: a frozen workload makes no more of it.
func (s *server) rehearse(call guest.Message, caller netip.AddrPort) error {
	if !s.workload.isFrozen() {
		return api.Errorf(api.CodeWrongState, "the workload is running, so it is too late to rehearse a handshake")
	}
	if err := s.renew(call); err != nil {
		return err
	}
	if err := s.endStale(caller); err != nil {
		return err
	}
	s.rehearsed.Store(true)
	return nil
}

// echo returns a connection, made as a tunnel's is, to a server that repeats what it is sent.
func echo() (net.Conn, error) {
	listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(ownAddresses[0], 0)))
	if err != nil {
		return nil, err
	}
	_ = listener.SetDeadline(time.Now().Add(echoPatience)) // it fails only once closed
	go func() {
		conn, err := listener.Accept()
		listener.Close()
		if err != nil {
			return
		}
		defer conn.Close()
		// Wrapped, it is read and written as a workload's server would, with no splice.
		plain := struct{ io.ReadWriter }{conn}
		_, _ = io.Copy(plain, plain) // hostd ends it
	}()
	return connect(binary.BigEndian.AppendUint16(nil, listener.Addr().(*net.TCPAddr).AddrPort().Port()))
}
