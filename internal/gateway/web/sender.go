package web

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const maxAnswerHeadBytes = 256 << 10

// sender carries one write upstream. It uses no http.Transport, which would
// send a request again on its own account.
type sender struct {
	x *Exchange
	d *Reply

	// raw is replaced when a stream is resumed, while anything may hang it up.
	raw  atomic.Pointer[counted]
	conn net.Conn
	// req is the write with its credential, and proof is for the latest request on conn.
	req   *http.Request
	proof gate.Proof

	// relay is set if the answer is a stream.
	relay *relay
	// rest is what follows the part of an answer that could be buffered.
	rest io.Reader
}

// counted tells whether anything at all left the host.
type counted struct {
	net.Conn
	written atomic.Int64
}

func (c *counted) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.written.Add(int64(n))
	return n, err
}

func (s *sender) hangUp() {
	if raw := s.raw.Load(); raw != nil {
		_ = raw.Close()
	}
}

// connect is a ledger.Connect.
func (s *sender) connect(ctx context.Context) (ledger.Wire, error) {
	x := s.x
	s.hangUp()
	var refusal *api.Refusal
	s.req = x.outgoing()
	s.proof, refusal = x.authorize(ctx, x.grant, x.rule, s.req)
	if refusal != nil {
		return nil, refusal
	}
	x.session.hide(s.proof.Secrets)
	if x.standIn != nil {
		s.use(standInTransport{x.standIn, x.rpc}.dial())
		return s.send, nil
	}
	if err := s.dial(ctx); err != nil {
		return nil, gate.Unreachable(x.host, err)
	}
	return s.send, nil
}

// use makes conn the sender's only connection.
func (s *sender) use(conn net.Conn) {
	s.hangUp()
	raw := &counted{Conn: conn}
	s.raw.Store(raw)
	s.conn = raw
}

func (s *sender) dial(ctx context.Context) error {
	x := s.x
	conn, err := x.gate.Host.Dial(ctx, x.rule, x.host, x.port)
	if err != nil {
		return err
	}
	s.use(conn)
	if x.conn.Secure {
		s.conn, err = gate.Handshake(ctx, s.conn, x.grant.TLSConfig(x.rule, x.host, "http/1.1"))
	}
	return err
}

// send is a ledger.Wire.
func (s *sender) send(ctx context.Context, dispatch ledger.Dispatch) ledger.Outcome {
	s.d.watchPolicy()
	req, err := s.request(dispatch.Resend)
	if err != nil {
		return ledger.Outcome{State: api.ActionVoid, Detail: "the stored request is damaged"}
	}
	if err := s.x.expectResult(); err != nil {
		return ledger.Outcome{State: api.ActionVoid, Detail: "the session's stream ended before the call was sent"}
	}
	sending, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(s.x.gate.Host.Life, stop)()
	defer context.AfterFunc(sending, s.hangUp)()

	// Upstream may answer before it has read everything.
	raw, conn := s.raw.Load(), s.conn
	before, wrote := raw.written.Load(), make(chan error, 1)
	go func() {
		err := req.Write(conn)
		if _, network := errors.AsType[*net.OpError](err); !network && raw.written.Load() == before {
			_ = raw.Close() // nothing went out, so nothing will come back
		}
		wrote <- err
	}()
	outcome, err := s.receive(sending, req, dispatch)
	if err == nil && outcome.State == api.ActionInDoubt && outcome.Response.Status == http.StatusRequestTimeout {
		// Only a request that never left whole shows that upstream gave up on reading it.
		s.hangUp()
		unfinished := <-wrote
		if unfinished != nil && !slices.Contains(s.x.rule.DoubtStatuses, http.StatusRequestTimeout) {
			outcome.State = api.ActionVoid
		}
	}
	if err == nil {
		return outcome
	}
	s.hangUp()
	<-wrote
	outcome.Detail = s.proof.Secrets.String(gate.Cause(err))
	switch {
	case raw.written.Load() == before:
		return ledger.Outcome{State: api.ActionVoid, Detail: "the connection failed before anything was written: " + outcome.Detail}
	case ctx.Err() != nil:
		outcome.Detail = "the send deadline passed"
	case s.x.gate.Host.Life.Err() != nil:
		outcome.Detail = "hostd stopped"
	}
	return ledger.Outcome{State: api.ActionInDoubt, Response: outcome.Response, Detail: "upstream gave no complete answer: " + outcome.Detail}
}

func (s *sender) receive(ctx context.Context, req *http.Request, dispatch ledger.Dispatch) (ledger.Outcome, error) {
	resp, err := s.readHead(req) //nolint:bodyclose // Close would read on; hangUp closes the connection
	if err != nil {
		return ledger.Outcome{}, err
	}
	o := s.x.judgeStatus(resp.StatusCode)
	o.Response = &api.Response{Status: resp.StatusCode, Header: resp.Header}
	if resp.StatusCode < 300 && (s.x.call == nil || resp.StatusCode != http.StatusAccepted) {
		s.relay = newRelay(s.d, o.Response, dispatch)
	}
	err = s.readBody(resp.Body, &o)
	callSecrets := s.proof.Secrets
	for !o.Partial && s.x.standIn == nil && s.relay.resumable() {
		resp, err = s.resume(ctx, dispatch.Resend, callSecrets) //nolint:bodyclose // as above
		if err != nil {
			break
		}
		s.relay.restart()
		err = s.readBody(resp.Body, &o)
	}
	unfinished := s.relay.end(o.Response, o.Partial)
	if o.State == api.ActionVoid {
		return o, nil // the status alone says that nothing was done
	}
	err = cmp.Or(err, unfinished)
	if err == nil {
		err = s.x.awaitResult(ctx, &o)
	}
	if err == nil {
		s.x.judgeBody(&o)
	}
	return o, err
}

// readHead returns upstream's response, with no secret in its headers or body.
func (s *sender) readHead(req *http.Request) (*http.Response, error) {
	limited := &io.LimitedReader{R: s.conn, N: maxAnswerHeadBytes}
	resp, err := finalResponse(bufio.NewReader(limited), req)
	if err != nil {
		return nil, err
	}
	limited.N = math.MaxInt64
	s.proof.Answered(resp.StatusCode)
	if err := screen(resp, s.proof, true); err != nil {
		return nil, err
	}
	s.proof.Secrets.Header(resp.Header)
	removeHopByHop(resp.Header)
	return resp, nil
}

// readBody puts in o as much of body as can be buffered.
func (s *sender) readBody(body io.Reader, o *ledger.Outcome) (err error) {
	o.Response.Body, err = s.x.fill(body, gate.MaxAnswerBytes, s.relay.arrived)
	if errors.Is(err, errOverLimit) || errors.Is(err, errNoRoom) {
		o.Partial, s.rest = true, body
		return nil
	}
	return err
}

// finalResponse passes over informational ones.
func finalResponse(from *bufio.Reader, req *http.Request) (*http.Response, error) {
	for {
		resp, err := http.ReadResponse(from, req)
		if err != nil || resp.StatusCode >= http.StatusOK {
			return resp, err
		}
	}
}

// removeHopByHop drops the headers that describe one connection or its framing.
func removeHopByHop(h http.Header) {
	for _, value := range h["Connection"] {
		for name := range strings.SplitSeq(value, ",") {
			h.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range []string{
		"Connection", "Keep-Alive", "Proxy-Connection", "Proxy-Authorization", "Te", "Trailer",
		"Transfer-Encoding", "Upgrade", "Expect", "Content-Length",
	} {
		h.Del(name)
	}
}
