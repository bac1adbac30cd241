// Package h2 stands between a guest that speaks HTTP/2 and net/http's server, and
// supplies two things that a handler cannot get from the latter.
//
// It counts each stream as one of the guest's connections, from its first frame until
// both it and its handler are over. So resetting a stream frees nothing early.
//
// It also tells whether the guest read an answer, by sending a PING in the same write
// as the last byte. A client takes frames in order, so one that gave up before then
// resets the stream before it echoes the PING, unless its library has both queued at
// once. net/http would ignore that reset, as it takes the stream to be closed. A client
// may also close the connection in place of an echo, which counts if it leaves nothing unread.
package h2

import (
	"bufio"
	"bytes"
	"context"
	"net"
	"sync"
	"time"

	"golang.org/x/net/http2"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

const (
	// Opening is how HTTP/2 starts, and no request of HTTP/1.1 does.
	Opening = "PRI "
	// MaxFrameBytes is the least that the protocol allows.
	MaxFrameBytes = 16 << 10

	frameHeaderBytes = 9
)

// Conn is a guest's connection, above any TLS. It is safe for one reader, one writer
// and any number of handlers.
type Conn struct {
	net.Conn
	tcp    *net.TCPConn
	ctx    context.Context
	limits gate.Limits

	// These are the reader's. in has frames that are ready for net/http.
	from *bufio.Reader
	in   bytes.Buffer
	// newest is the latest stream. untagged is true until its headers have ended.
	newest   uint32
	untagged bool
	// surplus is the latest stream for which there was no room.
	surplus *Stream

	writing sync.Mutex
	// partial is the start of a frame, and corked a head that waits for its body.
	partial, corked []byte
	uncork          *time.Timer

	mu      sync.Mutex
	streams map[uint32]*Stream
	proofs  []*proof
	pings   uint64
	over    bool
}

// NewConn reads the client's preface from conn, and reports false if it has none.
func NewConn(g *gate.Gate, conn net.Conn, tcp *net.TCPConn) (*Conn, bool) {
	c := &Conn{Conn: conn, tcp: tcp, ctx: g.Ctx, limits: g.Limits, from: bufio.NewReader(conn), streams: map[uint32]*Stream{}}
	preface, _ := c.from.Peek(len(http2.ClientPreface)) // too few bytes are no preface
	c.in.Write(preface)
	_, _ = c.from.Discard(len(preface))
	return c, c.in.String() == http2.ClientPreface
}

// Close loses every answer that the guest has not yet echoed.
func (c *Conn) Close() error {
	c.mu.Lock()
	c.over = true
	c.settle(func(*proof) bool { return true }, false)
	for id := range c.streams {
		c.closeStream(id)
	}
	c.mu.Unlock()
	return c.Conn.Close()
}
