package gatewaytest

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// orphans is one guest's connections to hosts that were killed. It keeps their
// sockets, to tell which the guest has reset, as its network namespace would.
type orphans struct {
	mu      sync.Mutex
	sockets map[uint16]*os.File
	// reset has those that were reset before the host died. The gateway may have
	// read the error by then, which leaves no trace of it on the socket.
	reset map[*os.File]bool
}

// adopt ends a connection as the death of its process would. A nil o does nothing.
func (o *orphans) adopt(conn net.Conn) {
	if o == nil {
		return
	}
	tcp := conn.(*net.TCPConn)
	socket, err := tcp.File()
	if err != nil {
		return // it was over already
	}
	alreadyReset := errors.Is(tcp.CloseWrite(), unix.ENOTCONN)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sockets[conn.RemoteAddr().(*net.TCPAddr).AddrPort().Port()] = socket
	o.reset[socket] = alreadyReset
}

func (*orphans) WatchResets() error { return nil }

func (o *orphans) LastResets() (map[uint16]time.Time, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	resets := map[uint16]time.Time{}
	for port, socket := range o.sockets {
		if o.reset[socket] || wasReset(socket) {
			resets[port] = time.Now()
		}
	}
	return resets, nil
}

// wasReset reports whether a connection ended with no goodbye from the guest, or
// with some of what was written to it unacknowledged.
func wasReset(socket *os.File) bool {
	fd := int(socket.Fd())
	info := Must(unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO))
	pending := Must(unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR))
	return info.State == unix.BPF_TCP_CLOSE && (pending != 0 || Must(unix.IoctlGetInt(fd, unix.SIOCOUTQ)) > 0)
}

// orphanages has the orphans of each execution.
type orphanages struct{ all sync.Map }

func (o *orphanages) of(executionID string) *orphans {
	found, _ := o.all.LoadOrStore(executionID, &orphans{sockets: map[uint16]*os.File{}, reset: map[*os.File]bool{}})
	return found.(*orphans)
}

func (o *orphanages) close() {
	for _, found := range o.all.Range {
		for _, socket := range found.(*orphans).sockets {
			socket.Close()
		}
	}
}
