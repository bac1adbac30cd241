package testhost

import (
	"net"
	"sync"
	"testing"
)

// A Cable carries a host's connections. While it is cut nothing passes and nothing
// is refused, and what was sent meanwhile arrives late, as with a real network.
type Cable struct {
	t    testing.TB
	gate sync.RWMutex
}

// NewCable returns one that lasts as long as the test.
func NewCable(t testing.TB) *Cable { return &Cable{t: t} }

// Cut stops all that passes, until mend is called.
func (c *Cable) Cut() (mend func()) {
	c.gate.Lock()
	return sync.OnceFunc(c.gate.Unlock)
}

// To returns an address that leads to target.
func (c *Cable) To(target string) string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(c.t)
	c.t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", target)
			if err != nil {
				near.Close()
				continue
			}
			go c.carry(near, far)
			go c.carry(far, near)
		}
	}()
	return listener.Addr().String()
}

func (c *Cable) carry(from, to net.Conn) {
	defer to.Close()
	for buf := make([]byte, 64<<10); ; {
		n, err := from.Read(buf)
		c.gate.RLock()
		data := buf[:n]
		c.gate.RUnlock()
		if _, writeErr := to.Write(data); err != nil || writeErr != nil {
			return
		}
	}
}
