package web

import (
	"bytes"
	"errors"
	"mime"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// lull is how long the latest event of a stream is kept back, in case it is the last.
const lull = 50 * time.Millisecond

// relay passes a streamed answer's events on to the guest as they arrive, except
// the last, which waits until the result is recorded. A nil relay does nothing.
type relay struct {
	d        *Reply
	head     *api.Response
	actionID string
	// events is true for server-sent events, and false for lines of JSON.
	events bool
	// silent is true if the guest gets nothing until the end.
	silent bool

	// lastID and retry say from where to resume an MCP call's stream, and after how long.
	lastID string
	retry  time.Duration

	mu    sync.Mutex
	timer *time.Timer
	// data is what has arrived in whole events, of which the guest has had sent bytes.
	data []byte
	sent int
	// scanned is how far lines have been looked at.
	scanned int
	// final is the event that ends the answer, if the protocol has one.
	final []byte
	ended bool
	// tail is what the guest has yet to get, once the stream has ended.
	tail []byte
}

func mediaType(h http.Header) string {
	kind, _, _ := mime.ParseMediaType(h.Get("Content-Type")) // a bad one is no stream
	return kind
}

// newRelay returns nil for an answer that is not a stream.
func newRelay(d *Reply, head *api.Response, dispatch ledger.Dispatch) *relay {
	kind := mediaType(head.Header)
	// The answer to a resend is given as a replay.
	silent := dispatch.Resend != nil || !d.x.req.ProtoAtLeast(1, 1) || d.x.call != nil || d.x.use == nil
	if kind != eventStream && kind != "application/x-ndjson" || silent && !d.x.rpc.isCall() {
		return nil
	}
	r := &relay{
		d: d, head: &api.Response{Status: head.Status, Header: head.Header}, actionID: dispatch.ActionID,
		events: kind == eventStream, silent: silent, retry: defaultResumePause,
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(lull, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !r.ended {
			r.pass(len(r.data))
		}
	})
	return r
}

func (r *relay) pass(upTo int) {
	if !r.silent {
		r.d.stream(r.head, r.actionID, r.forGuest(r.data[r.sent:upTo]))
	}
	r.sent = upTo
}

// forGuest leaves an MCP client no way to resume a call's stream itself. It
// would get the result as a read, and the action would stay missed.
func (r *relay) forGuest(events []byte) []byte {
	if r.events && r.d.x.rpc.isCall() {
		return withoutResumption(events)
	}
	return events
}

// arrived takes all that has come so far, and reports whether it is the whole answer.
func (r *relay) arrived(data []byte) bool {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	latest := r.sent
	for r.final == nil {
		line, _, whole := bytes.Cut(data[r.scanned:], []byte{'\n'})
		if !whole {
			break
		}
		r.scanned += len(line) + 1
		if r.events && len(bytes.TrimSuffix(line, []byte{'\r'})) > 0 {
			continue
		}
		latest, r.data = len(r.data), data[:r.scanned]
		if r.events {
			r.take(r.data[latest:])
		}
	}
	if latest > r.sent {
		r.pass(latest)
	}
	r.timer.Reset(lull)
	return r.final != nil
}

// take notes what one whole event says about its stream.
func (r *relay) take(event []byte) {
	if r.d.x.rpc.isFinal(eventData(event)) {
		r.final = event
	}
	for _, id := range eventField(event, "id") {
		r.lastID = string(id)
	}
	for _, text := range eventField(event, "retry") {
		if millis, err := strconv.ParseUint(string(text), 10, 32); err == nil {
			r.retry = time.Duration(millis) * time.Millisecond
		}
	}
}

// resumable reports whether the stream lacks a call's result that upstream can be asked for.
func (r *relay) resumable() bool {
	return r != nil && r.d.x.rpc.isCall() && r.final == nil && r.lastID != ""
}

// restart readies the relay for a resumed stream. Half an event is dropped, since
// upstream will send it again.
func (r *relay) restart() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pass(len(r.data))
	r.data, r.sent, r.scanned = nil, 0, 0
}

// end stops the relaying, and leaves in resp what a replay should give.
func (r *relay) end(resp *api.Response, partial bool) error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer.Stop()
	if r.final != nil {
		resp.Body = r.data
	}
	r.ended, r.tail = true, resp.Body[r.sent:]
	if !r.d.x.rpc.isCall() || partial {
		return nil
	}
	if r.final == nil {
		return errors.New("the stream ended before the call's result")
	}
	r.tail = r.forGuest(r.tail)
	// Progress, and questions from the server, belong to the first call alone.
	resp.Body = newEvent(eventData(r.final))
	return nil
}
