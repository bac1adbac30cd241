package gateway

import (
	"bytes"
	"errors"
	"mime"
	"net/http"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// lull is how long the latest event of a stream is kept back, in case it is the last.
const lull = 50 * time.Millisecond

// relay passes a streamed answer's events on to the guest as they arrive, except
// the last, which waits until the result is recorded. A nil relay does nothing.
type relay struct {
	d        *delivery
	head     *api.Response
	actionID string
	// events is true for server-sent events, and false for lines of JSON.
	events bool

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
func newRelay(d *delivery, head *api.Response, actionID string) *relay {
	kind := mediaType(head.Header)
	if kind != "text/event-stream" && kind != "application/x-ndjson" || !d.x.req.ProtoAtLeast(1, 1) {
		return nil
	}
	r := &relay{d: d, head: &api.Response{Status: head.Status, Header: head.Header}, actionID: actionID, events: kind == "text/event-stream"}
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
	r.d.stream(r.head, r.actionID, r.data[r.sent:upTo])
	r.sent = upTo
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
		if r.scanned += len(line) + 1; r.events && len(bytes.TrimSuffix(line, []byte{'\r'})) > 0 {
			continue
		}
		latest, r.data = len(r.data), data[:r.scanned]
		if event := r.data[latest:]; r.events && r.d.x.rpc.isFinal(eventData(event)) {
			r.final = event
		}
	}
	if latest > r.sent {
		r.pass(latest)
	}
	r.timer.Reset(lull)
	return r.final != nil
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
	if rpc := r.d.x.rpc; !rpc.mcp || rpc.id == "" || partial {
		return nil
	}
	if r.final == nil {
		return errors.New("the stream ended before the call's result")
	}
	// Progress, and questions from the server, belong to the first call alone.
	resp.Body = newEvent(eventData(r.final))
	return nil
}

// eventData returns the data of one server-sent event.
func eventData(event []byte) []byte {
	var lines [][]byte
	for line := range bytes.Lines(event) {
		if data, ok := bytes.CutPrefix(bytes.TrimRight(line, "\r\n"), []byte("data:")); ok {
			lines = append(lines, bytes.TrimPrefix(data, []byte{' '}))
		}
	}
	return bytes.Join(lines, []byte{'\n'})
}

func newEvent(data []byte) []byte {
	data = bytes.ReplaceAll(bytes.TrimSpace(data), []byte("\n"), []byte("\ndata: "))
	return append(append([]byte("event: message\ndata: "), data...), "\n\n"...)
}
