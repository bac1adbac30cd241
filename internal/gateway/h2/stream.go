package h2

import (
	"context"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
)

// End stands for the last byte of a stream, however long it is.
const End = math.MaxInt64

// Stream is one request and its answer.
type Stream struct {
	// Surplus is true if the guest had no connection to spare. The request must be
	// refused at once, since the next such stream is not read until then.
	Surplus bool

	c  *Conn
	id uint32
	// released is closed when the stream holds nothing any more.
	released chan struct{}

	// The rest is under c.mu. sent counts the bytes of the answer's body.
	sent                    int64
	ending, closed, handled bool
}

// proof is a question to the guest: has it read a stream up to a point?
type proof struct {
	stream uint32
	upTo   int64
	ping   uint64
	echo   *delivery.Echo
}

func (p *proof) pinged() bool { return p.ping != 0 }

// settle gives some proofs their word, and forgets all that have one. The caller holds mu.
func (c *Conn) settle(chosen func(*proof) bool, taken bool) {
	c.proofs = slices.DeleteFunc(c.proofs, func(p *proof) bool {
		if chosen(p) {
			p.echo.Settle(taken)
		}
		return p.echo.Settled()
	})
}

// openStream does not wait for room, as a connection would: the frames that
// free some may be behind this one.
func (c *Conn) openStream(id uint32) error {
	if err := c.limits.Connecting.Wait(c.ctx); err != nil {
		return err
	}
	now, cancel := context.WithCancel(c.ctx)
	cancel()
	s := &Stream{c: c, id: id, released: make(chan struct{})}
	s.Surplus = !c.limits.Connections.Take(now, 1)
	if s.Surplus {
		if c.surplus != nil {
			<-c.surplus.released
		}
		c.surplus = s
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.streams[id] = s
	if c.over {
		c.closeStream(id)
		return net.ErrClosed
	}
	return nil
}

// closeStream says that no more of an answer will leave. The caller holds mu.
func (c *Conn) closeStream(id uint32) {
	s := c.streams[id]
	if s == nil {
		return
	}
	delete(c.streams, id)
	c.settle(func(p *proof) bool { return p.stream == id && !p.pinged() }, false)
	s.closed = true
	s.releaseIfOver()
}

func (s *Stream) releaseIfOver() {
	if !s.closed || s.handled {
		return
	}
	if !s.Surplus {
		s.c.limits.Connections.Return(1)
	}
	close(s.released)
}

// Handle returns the stream of a request, or nil if it is already over. The caller
// must call Done.
func (c *Conn) Handle(req *http.Request) *Stream {
	tags := req.Header.Values(streamHeader)
	req.Header.Del(streamHeader)
	if len(tags) == 0 {
		return nil
	}
	id, _ := strconv.ParseUint(tags[len(tags)-1], 10, 32) // no stream has the ID 0
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.streams[uint32(id)]
	if s == nil || s.handled {
		return nil
	}
	s.handled = true
	return s
}

// Done says that the work for the request is over.
func (s *Stream) Done() {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.handled = false
	s.releaseIfOver()
}

// Ask has echo told whether the guest reads so many bytes of the answer's body. Call
// it before the last of them is written.
func (s *Stream) Ask(echo *delivery.Echo, upTo int64) {
	c := s.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.closed || c.over {
		echo.Settle(false)
		return
	}
	c.proofs = append(c.proofs, &proof{stream: s.id, upTo: upTo, echo: echo})
}
