package web

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// connect is a ledger.Connect.
func (s *sender) connect(ctx context.Context) (ledger.Wire, error) {
	x := s.x
	s.hangUp()
	refusal := x.meetStandInAsProposal(ctx)
	if refusal == nil {
		refusal = s.authorize(ctx)
	}
	if refusal != nil {
		return nil, refusal
	}
	if x.standIn != nil {
		s.use(standInTransport{x.standIn, x.rpc}.dial())
		return s.send, nil
	}
	if s.takeIdle() {
		return s.send, nil
	}
	if err := s.dial(ctx); err != nil {
		return nil, gate.Unreachable(x.host, err)
	}
	return s.send, nil
}

// ready is a ledger.Request's Ready. It dials nothing, and asks for no token.
func (s *sender) ready(ctx context.Context) ledger.Wire {
	if s.x.rule.Credential.UsesTokens() || !s.takeIdle() {
		return nil
	}
	refusal := s.authorize(ctx)
	if refusal != nil {
		return nil
	}
	return s.send
}

func (s *sender) authorize(ctx context.Context) (refusal *api.Refusal) {
	x := s.x
	s.req = x.outgoing()
	s.req.Close = !x.sharesConnection()
	s.proof, refusal = x.authorize(ctx, x.grant, x.rule, s.req)
	if refusal == nil {
		x.session.hide(s.proof.Secrets)
	}
	return refusal
}

// sharesConnection is false for a spooled write, which can never be sent again, and beside which
// a new connection costs little. A server may leave the body of a GET unread, and take it for a request.
func (x *Exchange) sharesConnection() bool {
	return x.standIn == nil && x.spooled == nil && x.req.Method != http.MethodGet && x.req.Method != http.MethodHead
}

func (s *sender) hangUp() {
	if raw := s.raw.Swap(nil); raw != nil {
		_ = raw.Close()
	}
}

// use makes conn the sender's only connection.
func (s *sender) use(conn net.Conn) {
	s.hangUp()
	raw := &upstream.Socket{Conn: conn}
	s.raw.Store(raw)
	s.conn, s.reused = raw, nil
}

func (s *sender) dial(ctx context.Context) error {
	x := s.x
	conn, err := x.grant.Dial(ctx, x.rule, x.host, x.port)
	if err != nil {
		return err
	}
	s.use(conn)
	if x.conn.Secure {
		s.conn, err = gate.Handshake(ctx, s.conn, x.grant.TLSConfig(x.rule, x.host, "http/1.1"))
	}
	return err
}

func (s *sender) pool() *upstream.Pool { return s.x.grant.WritePool(s.x.rule) }

// takeIdle reports whether the sender now has a connection that an earlier write left.
func (s *sender) takeIdle() bool {
	if !s.x.sharesConnection() {
		return false
	}
	idle := s.pool().Take(s.x.origin())
	if idle == nil {
		return false
	}
	s.hangUp()
	s.raw.Store(idle.Socket)
	s.conn, s.reused = idle.Stream, idle
	return true
}

var errClosedIdle = errors.New("upstream closed it")

// freshen replaces a reused connection that has gone bad during the claim. Nothing has
// been written to it. A resend has no time for that: its window has been checked already.
func (s *sender) freshen(ctx context.Context, dispatch ledger.Dispatch) error {
	switch {
	case s.reused == nil || s.reused.Usable():
		return nil
	case dispatch.Resend != nil:
		return errClosedIdle
	}
	return s.dial(ctx)
}

// ending is the body of an answer after which the connection can be used again.
type ending struct {
	io.ReadCloser
	from    *bufio.Reader
	limit   time.Duration
	reached bool
}

// watchEnd returns nil unless resp leaves its connection fit for another write. A server
// that turns a request down may not have read all of it.
func watchEnd(req *http.Request, resp *http.Response, from *bufio.Reader) *ending {
	if req.Close || resp.Close || resp.StatusCode >= http.StatusBadRequest {
		return nil
	}
	end := &ending{ReadCloser: resp.Body, from: from, limit: upstream.IdleLimit(resp.Header), reached: resp.Body == http.NoBody}
	if !end.reached {
		resp.Body = end
	}
	return end
}

func (e *ending) Read(p []byte) (int, error) {
	n, err := e.ReadCloser.Read(p)
	e.reached = err == io.EOF
	return n, err
}

// keep leaves the connection for the next write, if the request went out whole and
// the answer has been read to its end, with nothing after it.
func (s *sender) keep(raw *upstream.Socket, wrote <-chan error) {
	if s.end == nil || !s.end.reached || s.end.from.Buffered() > 0 || s.rest != nil || len(wrote) == 0 {
		return
	}
	if err := <-wrote; err != nil {
		return
	}
	stillOpen := s.raw.CompareAndSwap(raw, nil)
	if stillOpen {
		s.pool().Keep(s.x.origin(), upstream.Conn{Socket: raw, Stream: s.conn}, s.end.limit)
	}
}
