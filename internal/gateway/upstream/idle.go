package upstream

import (
	"errors"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// defaultIdleLimit is half of the shortest time-out that common servers have, which is Gunicorn's.
	defaultIdleLimit = time.Second
	maxIdleLimit     = 15 * time.Second
)

// IdleLimit returns how long a connection may be idle after an answer with this
// header, and still be far from the server's own time-out.
func IdleLimit(h http.Header) time.Duration {
	for item := range strings.SplitSeq(strings.ToLower(h.Get("Keep-Alive")), ",") {
		text, found := strings.CutPrefix(strings.TrimSpace(item), "timeout=")
		if seconds, err := strconv.ParseUint(text, 10, 32); found && err == nil {
			return min(time.Duration(seconds)*time.Second/2, maxIdleLimit)
		}
	}
	return defaultIdleLimit
}

// Socket tells whether anything at all left the host.
type Socket struct {
	net.Conn
	written atomic.Int64
}

func (s *Socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	s.written.Add(int64(n))
	return n, err
}

// Written returns how many bytes the kernel has taken.
func (s *Socket) Written() int64 { return s.written.Load() }

// Conn is a connection upstream.
type Conn struct {
	Socket *Socket
	// Stream is the Socket, or TLS over it.
	Stream net.Conn
}

// Idle is a connection that has been used before.
type Idle struct {
	Conn
	pool   *Pool
	place  string
	until  time.Time
	expiry *time.Timer
}

// Usable reports whether the connection is within its limit, and the server has neither
// closed it nor said anything. It does not wait. Ask it just before the first byte is written.
func (c *Idle) Usable() bool {
	if time.Now().After(c.until) {
		return false
	}
	if !c.streamIsQuiet() || !c.socketIsQuiet() {
		c.pool.Beware()
		return false
	}
	return true
}

// streamIsQuiet looks at what TLS has already read. Past its deadline, a read does not ask the kernel.
func (c *Idle) streamIsQuiet() bool {
	if err := c.Stream.SetReadDeadline(time.Unix(1, 0)); err != nil {
		return false
	}
	_, err := c.Stream.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded) && c.Stream.SetReadDeadline(time.Time{}) == nil
}

func (c *Idle) socketIsQuiet() (quiet bool) {
	socket, ok := c.Socket.Conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		_, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
		quiet = errors.Is(err, unix.EAGAIN)
	})
	return quiet && err == nil
}
