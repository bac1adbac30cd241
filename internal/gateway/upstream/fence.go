package upstream

import (
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
)

// ErrFenced refuses a connection, or a write to one.
var ErrFenced = errors.New("the session's host is out of touch with its cluster")

// A Fence keeps one execution from sending while another may be taking its place.
// It is safe for concurrent use. A nil Fence stops nothing.
type Fence struct {
	// Open is asked before each write. A timer would not do: in a process that was
	// stopped, it fires no sooner than the writes that were waiting go out.
	Open func() bool

	conns sync.Map // each *fenced is a key
}

// Dial puts the connection that dial makes behind the fence.
func (f *Fence) Dial(dial func() (net.Conn, error)) (net.Conn, error) {
	if f == nil {
		return dial()
	}
	if !f.Open() {
		return nil, ErrFenced
	}
	conn, err := dial()
	if err != nil {
		return nil, err
	}
	c := &fenced{conn, f}
	f.conns.Store(c, nil)
	return c, nil
}

// Cut resets every connection.
func (f *Fence) Cut() {
	for c := range f.conns.Range {
		c.(*fenced).reset()
	}
}

type fenced struct {
	net.Conn
	fence *Fence
}

// reset also discards what the kernel has yet to deliver, which could otherwise arrive minutes later.
func (c *fenced) reset() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // it may be closed already
	}
	_ = c.Close()
}

func (c *fenced) check() error {
	if c.fence.Open() {
		return nil
	}
	c.reset()
	return c.writeError(ErrFenced)
}

func (c *fenced) writeError(cause error) error {
	return &net.OpError{Op: "write", Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: cause}
}

func (c *fenced) Write(p []byte) (int, error) {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return c.writeTCP(tcp, p)
	}
	if err := c.check(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// writeTCP asks the fence before each system call. A TCPConn's own Write, once it
// is waiting for a slow server, would send the rest however late there was room.
func (c *fenced) writeTCP(tcp *net.TCPConn, p []byte) (written int, _ error) {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return 0, err
	}
	var failure error
	err = raw.Write(func(fd uintptr) (done bool) {
		for written < len(p) && failure == nil {
			if !c.fence.Open() {
				failure = ErrFenced
				break
			}
			switch n, err := syscall.Write(int(fd), p[written:]); {
			case err == nil:
				written += n
			case errors.Is(err, syscall.EAGAIN):
				return false
			case !errors.Is(err, syscall.EINTR):
				failure = os.NewSyscallError("write", err)
			}
		}
		return true
	})
	if waiting, ok := errors.AsType[*net.OpError](err); ok {
		failure = waiting.Err // its deadline passed, or it was closed
	}
	if errors.Is(failure, ErrFenced) {
		c.reset() // not in the callback, which Close would wait for
	}
	if failure != nil {
		return written, c.writeError(failure)
	}
	return written, err
}

// CloseWrite is a send too: some servers act at the end of their input.
func (c *fenced) CloseWrite() error {
	half, ok := c.Conn.(interface{ CloseWrite() error })
	if !ok {
		return errors.ErrUnsupported
	}
	if err := c.check(); err != nil {
		return err
	}
	return half.CloseWrite()
}

func (c *fenced) Close() error {
	c.fence.conns.Delete(c)
	return c.Conn.Close()
}

// SyscallConn lets a Pool see whether the connection is quiet.
func (c *fenced) SyscallConn() (syscall.RawConn, error) {
	if socket, ok := c.Conn.(syscall.Conn); ok {
		return socket.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}
