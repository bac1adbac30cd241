package delivery

import (
	"errors"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// peer is what the kernel knows of the guest's end of a connection. It holds
// only while the gateway has not closed its own.
type peer struct {
	closed, reset bool
	// behind is true while something written has not been acknowledged.
	behind bool
	// over is true once the connection has ended, and unsent while something written
	// has not left. These and behind hold after the gateway's CloseWrite too.
	over, unsent bool
	// silence is how long ago the last byte left, which can be long after it was written.
	silence time.Duration
}

func peerOf(conn *net.TCPConn) peer {
	var (
		info           *unix.TCPInfo
		unacknowledged int
		err1, err2     error
	)
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			// The state comes first, since a FIN brings the last acknowledgement with it.
			info, err1 = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			unacknowledged, err2 = unix.IoctlGetInt(int(fd), unix.SIOCOUTQ)
		})
	}
	if errors.Join(err, err1, err2) != nil {
		return peer{closed: true, reset: true, behind: true, over: true}
	}
	closed := info.State != unix.BPF_TCP_ESTABLISHED
	return peer{
		closed: closed, reset: closed && info.State != unix.BPF_TCP_CLOSE_WAIT, behind: unacknowledged > 0,
		over: info.State == unix.BPF_TCP_CLOSE, unsent: info.Notsent_bytes > 0,
		silence: time.Duration(info.Last_data_sent) * time.Millisecond,
	}
}

// spurned reports whether the guest cannot have read all that was written.
func (p peer) spurned() bool { return p.reset || p.closed && p.behind }
