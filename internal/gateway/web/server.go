// Package web is the gateway's front end for HTTP, with MCP and git's pushes. Guests may
// speak HTTP/1.1 or HTTP/2, and upstream gets HTTP/1.1. It proxies reads. For a write it
// supplies the steps of a gate.Write.
package web

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guard"
)

const (
	// HeaderTimeout bounds the wait for the start of a request.
	HeaderTimeout  = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

// Server serves one execution's HTTP. It is safe for concurrent use.
type Server struct {
	gate     *gate.Gate
	guard    *guard.Guard
	guestAPI Handler
	conns    chan net.Conn
	calls    calls
	sessions sync.Map
}

// Handler answers a request that is for the gateway itself.
type Handler func(*Exchange, http.ResponseWriter, *http.Request)

// NewServer returns a Server that passes requests for cairn.internal to guestAPI.
func NewServer(g *gate.Gate, guarding *guard.Guard, guestAPI Handler) *Server {
	return &Server{gate: g, guard: guarding, guestAPI: guestAPI, conns: make(chan net.Conn)}
}

// Run serves what ServeConn is given, until the Gate's context ends.
func (s *Server) Run(addr net.Addr) {
	// net/http never sees the TLS, so to it all HTTP/2 is unencrypted.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &http.Server{
		Handler: http.HandlerFunc(s.handle), Protocols: &protocols, HTTP2: http2Config(),
		ReadHeaderTimeout: HeaderTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		BaseContext: func(net.Listener) context.Context { return s.gate.Ctx },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		ErrorLog:    slog.NewLogLogger(s.gate.Host.Log.Handler(), slog.LevelWarn),

		DisableGeneralOptionsHandler: true,
	}
	_ = server.Serve(handoff{s, addr}) // it fails only when the context ends
}

func (s *Server) handle(w http.ResponseWriter, req *http.Request) {
	s.gate.Host.Tasks.Add(1) // a handler can outlast its connection
	defer s.gate.Host.Tasks.Done()
	conn := req.Context().Value(connKey{}).(*Conn)
	if conn.streams != nil {
		s.serveStream(w, req, conn)
		return
	}
	s.serve(w, req, conn, nil)
}

// ServeConn returns when the connection is over.
func (s *Server) ServeConn(c *Conn) {
	if !c.learnVersion(s.gate) {
		return
	}
	c.closed = make(chan struct{})
	select {
	case s.conns <- c:
		<-c.closed
	case <-s.gate.Ctx.Done():
	}
}

// handoff is the listener from which net/http takes connections.
type handoff struct {
	s    *Server
	addr net.Addr
}

func (h handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.s.conns:
		return conn, nil
	case <-h.s.gate.Ctx.Done():
		return nil, net.ErrClosed
	}
}

func (handoff) Close() error     { return nil }
func (h handoff) Addr() net.Addr { return h.addr }
