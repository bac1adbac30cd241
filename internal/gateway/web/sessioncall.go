package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/h2"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const maxCallIDBytes = 256

// sessionCall is a write whose answer comes on a session's stream.
type sessionCall struct {
	id any
	// echo is nil unless the stream is HTTP/2's.
	echo *delivery.Echo

	// The rest is under the session's mu, until finished is closed.
	sent     bool
	finished chan struct{}
	result   []byte
	err      error
	// room is what the result has taken of the guest's limits.
	room int64
}

// finish reports false if the call has had its result already.
func (c *sessionCall) finish(result []byte, err error) bool {
	if c.result != nil || c.err != nil {
		return false
	}
	c.result, c.err = result, err
	close(c.finished)
	return true
}

// idValue returns an id as a string or a number, since a server may spell it anew, or else nil.
func idValue(text []byte) (id any) {
	if len(text) > maxCallIDBytes || json.Unmarshal(text, &id) != nil {
		return nil
	}
	switch id.(type) {
	case string, float64:
		return id
	}
	return nil
}

// joinSession finds the session whose endpoint the request is for, if it is for one.
// The caller must call leaveSession.
func (x *Exchange) joinSession() *api.Refusal {
	pairs := strings.Split(x.req.URL.RawQuery, "&")
	i := slices.IndexFunc(pairs, func(pair string) bool { return strings.HasPrefix(pair, sessionParameter+"=") })
	if i < 0 {
		return nil
	}
	found, _ := x.sessions.Load(pairs[i][len(sessionParameter)+1:])
	x.req.URL.RawQuery = strings.Join(slices.Delete(pairs, i, i+1), "&")
	if s, ok := found.(*session); ok && api.CanonicalHost(s.endpoint.Hostname()) == x.host && cmp.Or(s.endpoint.Path, "/") == x.req.URL.Path {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.closed {
			s.posts.Add(1)
			x.session = s
			return nil
		}
	}
	return gate.Refuse(api.RefusedBadRequest, "This request was not sent, because its endpoint belongs to no open MCP stream: connect to the server again.")
}

func (x *Exchange) leaveSession() {
	s := x.session
	if s == nil {
		return
	}
	defer s.posts.Done()
	if x.call != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.calls, x.call.id)
		x.gate.Limits.Answers.Return(x.call.room)
	}
}

// stableURL is the request's URL as it is the same on every try. A session's endpoint
// is new each time, so its stream's URL stands for it, with whatever the guest has added.
//
// Without the preset, all that is recorded is upstream's 202. A replay of that would leave
// its caller waiting for a result, so such a write must not match one of another session.
func (x *Exchange) stableURL() *url.URL {
	if x.session == nil || !x.rule.Uses("mcp") {
		return x.req.URL
	}
	stream, given := x.session.x.req.URL, x.session.endpoint.Query()
	query := []string{stream.RawQuery}
	for pair := range strings.SplitSeq(x.req.URL.RawQuery, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name, badName := url.QueryUnescape(name)
		value, badValue := url.QueryUnescape(value)
		if errors.Join(badName, badValue) != nil || !slices.Contains(given[name], value) {
			query = append(query, pair)
		}
	}
	return &url.URL{Path: stream.Path, RawPath: stream.RawPath, RawQuery: strings.Trim(strings.Join(query, "&"), "&")}
}

// openCall readies a session for a write. Its refusals are for the POST, since no
// message on the stream could say which call they are about.
func (x *Exchange) openCall() *api.Refusal {
	s := x.session
	if s == nil || !x.rule.Uses("mcp") || x.rpc.method != "" && x.rpc.id == "" {
		return nil
	}
	call := &sessionCall{id: idValue([]byte(x.rpc.id)), finished: make(chan struct{})}
	if s.x.stream != nil {
		call.echo = delivery.NewEcho()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if call.id == nil || s.calls[call.id] != nil {
		x.rpc = rpc{}
		return gate.Refuse(api.RefusedBadRequest, "This request was not sent, because its result could not be told from others on the stream: send one call at a time, each with a new id of at most %d bytes.", maxCallIDBytes)
	}
	s.calls[call.id], x.call = call, call
	return nil
}

// takeOverCall answers the POST at once. Some clients send nothing else until then, not
// even a cancellation, or what the server has asked them for.
func (x *Exchange) takeOverCall() *Reply {
	s, accepted := x.session, delivery.NewEcho()
	d := x.gate.Deliveries.BeginShared(x.gate.Ctx, delivery.Shared{TCP: s.x.conn.Raw.TCP, Left: s.left, Echo: x.call.echo, Accepted: accepted})
	x.calls.add(x.callKey(x.rpc.id), d.Call)
	if x.stream != nil {
		x.stream.Ask(accepted, h2.End)
		x.w.WriteHeader(http.StatusAccepted)
		x.endStream()
		return &Reply{Delivery: d, x: x}
	}
	// net/http reads no other request from this connection until the call is over.
	x.Respond(&api.Response{Status: http.StatusAccepted, Header: http.Header{"Connection": {"close"}}})
	_ = x.writeNow(nil) // a failure shows in the connection's state
	x.gate.Host.Tasks.Go(func() {
		closed, clean := delivery.AwaitClose(x.conn.Raw.TCP)
		accepted.Settle(clean || !closed)
	})
	return &Reply{Delivery: d, x: x}
}

// expectResult comes before a write is sent. It fails if no result can come.
func (x *Exchange) expectResult() error {
	if x.call == nil {
		return nil
	}
	x.session.mu.Lock()
	defer x.session.mu.Unlock()
	x.call.sent = true
	return x.session.ended
}

// awaitResult puts the result from the stream in place of upstream's word that it has the call.
func (x *Exchange) awaitResult(ctx context.Context, o *ledger.Outcome) error {
	switch {
	case x.call == nil || o.State != api.ActionDone || o.Response.Status >= http.StatusMultipleChoices:
		return nil
	case o.Partial:
		return errLargeEvent
	case x.standIn != nil || x.rpc.isFinal(x.rpc.result(o.Response)):
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-x.call.finished:
	}
	if x.call.err != nil {
		return x.call.err
	}
	*o = ledger.Outcome{State: api.ActionDone, Response: &api.Response{
		Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: x.call.result,
	}}
	return nil
}

// message returns an answer as a message for the caller. A stream has no way to give a status.
func (x *Exchange) message(resp *api.Response) []byte {
	body := x.rpc.result(resp)
	var members map[string]json.RawMessage
	if json.Unmarshal(body, &members) != nil || members["jsonrpc"] == nil || members["result"] == nil && members["error"] == nil {
		return x.rpc.refusal(gate.Refuse(api.RefusedUpstreamFailed, "%s answered with status %d and no result: %s", x.host, resp.Status, gate.Clip(string(body), 1024)))
	}
	if string(members["id"]) != x.rpc.id {
		members["id"] = json.RawMessage(x.rpc.id)
		return ToJSON(members)
	}
	return bytes.ReplaceAll(body, []byte("\r"), nil) // it would end a line of the event
}

// answeredOnStream reports whether the caller looks for its answer only on a session's stream.
func (x *Exchange) answeredOnStream() bool { return x.session != nil && x.rpc.isCall() }

// respondOnStream is Respond for such a caller.
func (x *Exchange) respondOnStream(resp *api.Response) {
	_ = x.session.answer(x.message(resp), nil) // a guest that has left needs no answer
	x.w.WriteHeader(http.StatusAccepted)
}
