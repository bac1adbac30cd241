package web

import (
	"bytes"
	"io"
	"net"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/h2"
)

// Conn is a guest's connection, with any TLS taken off. It must have a CloseWrite.
type Conn struct {
	net.Conn
	Raw *delivery.Conn
	// Name and Port are where the guest means to go, as far as is known.
	Name   string
	Port   uint16
	Secure bool

	// streams is nil for HTTP/1.1.
	streams   *h2.Conn
	closed    chan struct{}
	closeOnce sync.Once
}

type connKey struct{}

// learnVersion reads the first bytes, and reports whether the guest sent any that make sense.
func (c *Conn) learnVersion(g *gate.Gate) (ok bool) {
	_ = c.SetReadDeadline(time.Now().Add(HeaderTimeout))
	defer func() { _ = c.Raw.SetReadDeadline(time.Time{}) }()
	start := make([]byte, len(h2.Opening))
	if _, err := io.ReadFull(c.Conn, start); err != nil {
		return false
	}
	c.Conn = rewound{c.Conn, io.MultiReader(bytes.NewReader(start), c.Conn)}
	if string(start) != h2.Opening {
		return true
	}
	c.streams, ok = h2.NewConn(g, c.Conn, c.Raw.TCP)
	c.Conn = c.streams
	return ok
}

// rewound is a connection whose first bytes are read again.
type rewound struct {
	net.Conn
	from io.Reader
}

func (r rewound) Read(p []byte) (int, error) { return r.from.Read(p) }
func (r rewound) CloseWrite() error          { return r.Conn.(halfCloser).CloseWrite() }

type halfCloser interface{ CloseWrite() error }

func (c *Conn) Close() error {
	defer c.closeOnce.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// CloseWrite lets net/http end a connection without a reset.
func (c *Conn) CloseWrite() error { return c.Conn.(halfCloser).CloseWrite() }
