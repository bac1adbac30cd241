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
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	maxAnswerHeadBytes = 256 << 10
	// maxPromptBytes fits in a socket's empty buffer, so writing it never waits for upstream.
	maxPromptBytes = 8 << 10
)

// sender carries one write upstream. It uses no http.Transport, which would
// send a request again on its own account.
type sender struct {
	x *Exchange
	d *Reply

	// raw is replaced when a stream is resumed, while anything may hang it up.
	raw  atomic.Pointer[upstream.Socket]
	conn net.Conn
	// reused is set if an earlier write left conn, and end if a later one may have it.
	reused *upstream.Idle
	end    *ending
	// req is the write with its credential, and proof is for the latest request on conn.
	req   *http.Request
	proof gate.Proof

	// relay is set if the answer is a stream.
	relay *relay
	// rest is what follows the part of an answer that could be buffered.
	rest io.Reader
}

const nothingWritten = "the connection failed before anything was written: "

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
	if err := s.freshen(sending, dispatch); err != nil {
		return ledger.Outcome{State: api.ActionVoid, Detail: nothingWritten + gate.Cause(err)}
	}
	raw, conn := s.raw.Load(), s.conn
	defer context.AfterFunc(sending, s.hangUp)()

	before, wrote := raw.Written(), make(chan error, 1)
	write := func() {
		err := req.Write(conn)
		if _, network := errors.AsType[*net.OpError](err); !network && raw.Written() == before {
			_ = raw.Close() // nothing went out, so nothing will come back
		}
		wrote <- err
	}
	if isPrompt(req) {
		write()
	} else {
		go write() // upstream may answer before it has read everything
	}
	outcome, err := s.receive(sending, req, dispatch)
	if err == nil && outcome.State == api.ActionInDoubt && outcome.Response.Status == http.StatusRequestTimeout {
		// Only a request that never left whole shows that upstream gave up on reading it.
		s.hangUp()
		unfinished := <-wrote
		if unfinished != nil && !slices.Contains(s.x.rule.DoubtStatuses, http.StatusRequestTimeout) {
			outcome.State = api.ActionVoid
		}
	}
	if s.reused != nil && (outcome.Response == nil || outcome.Response.Status == http.StatusRequestTimeout) {
		s.pool().Beware() // upstream may have been closing the connection as the write left
	}
	if err == nil {
		s.keep(raw, wrote)
		return outcome
	}
	s.hangUp()
	<-wrote
	outcome.Detail = s.proof.Secrets.String(gate.Cause(err))
	switch {
	case raw.Written() == before:
		return ledger.Outcome{State: api.ActionVoid, Detail: nothingWritten + outcome.Detail}
	case ctx.Err() != nil:
		outcome.Detail = "the send deadline passed"
	case s.x.gate.Host.Life.Err() != nil:
		outcome.Detail = "hostd stopped"
	}
	return ledger.Outcome{State: api.ActionInDoubt, Response: outcome.Response, Detail: "upstream gave no complete answer: " + outcome.Detail}
}

func isPrompt(req *http.Request) bool {
	size := len(req.URL.RequestURI())
	for name, values := range req.Header {
		for _, value := range values {
			size += len(name) + len(value) + len(": \r\n")
		}
	}
	return int64(size)+req.ContentLength <= maxPromptBytes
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
	from := bufio.NewReader(limited)
	resp, err := finalResponse(from, req)
	if err != nil {
		return nil, err
	}
	s.end = watchEnd(req, resp, from)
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
