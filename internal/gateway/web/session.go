package web

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/url"
	"strings"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/delivery"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/redact"
)

// sessionParameter is added to the endpoint that a guest is told, and taken off again.
// It ties a POST to its stream, wherever the server puts its own ID. It also gives away a
// restored guest that still has an endpoint, whose results would go to another's stream.
const sessionParameter = "cairn_stream"

// maxEndpointBytes leaves room in a request's head for its other parts.
const maxEndpointBytes = 8 << 10

// session is one of MCP's HTTP+SSE transport: a stream on which the results come of
// the calls that are POSTed to an endpoint.
type session struct {
	// x is the GET, and left ends when its guest can be told no more.
	x     *Exchange
	left  context.Context
	leave context.CancelFunc

	token    string
	endpoint *url.URL
	// told is the endpoint as the guest gets it.
	told string
	// secrets are those of the POSTs, which are not the GET's once a token has been renewed.
	secrets *redact.Growing

	writing sync.Mutex
	written int64

	// posts counts those that have joined. The stream stays open for them on both sides.
	posts  sync.WaitGroup
	mu     sync.Mutex
	closed bool
	// ended is why no more results will come.
	ended error
	calls map[any]*sessionCall
}

// newSession returns nil unless first names an endpoint. The guest has had written bytes.
func newSession(x *Exchange, first []byte, written int64, secrets *redact.Growing) *session {
	names := eventField(first, "event")
	if len(first) > maxEndpointBytes || len(names) != 1 || strings.TrimSpace(string(names[0])) != "endpoint" {
		return nil
	}
	given, _, _ := strings.Cut(strings.TrimSpace(string(eventData(first))), "#")
	base := url.URL{Scheme: x.scheme, Host: x.host, Path: x.req.URL.Path, RawPath: x.req.URL.RawPath, RawQuery: x.req.URL.RawQuery}
	endpoint, err := base.Parse(given)
	if err != nil {
		return nil
	}
	s := &session{x: x, token: rand.Text(), endpoint: endpoint, secrets: secrets, written: written, calls: map[any]*sessionCall{}}
	given, _, _ = strings.Cut(given, "?")
	s.told = given + "?" + strings.TrimPrefix(endpoint.RawQuery+"&", "&") + sessionParameter + "=" + s.token
	return s
}

// hide keeps a request's secrets off the stream. A nil session does nothing.
func (s *session) hide(secrets redact.Secrets) {
	if s != nil {
		s.secrets.Add(secrets)
	}
}

// run passes events on until upstream ends, or the guest has left and no call needs them.
func (s *session) run(events *eventReader, hangUp func()) (err error) {
	s.left, s.leave = context.WithCancel(s.x.req.Context())
	defer s.leave()
	s.x.sessions.Store(s.token, s)
	defer s.x.sessions.Delete(s.token)
	context.AfterFunc(s.left, func() { s.close(); hangUp() })

	s.pass([]byte("event: endpoint\ndata: " + s.told + "\n\n"))
	for err == nil {
		var event []byte
		var whole bool
		event, whole, err = events.next()
		switch {
		case err != nil:
		case !whole:
			s.failCalls(errLargeEvent, false)
			err = s.passLarge(event, events)
		case !s.claim(event, events):
			// A client that resumed the stream itself would get results as reads.
			s.pass(withoutResumption(event))
		}
	}
	s.failCalls(errStreamEnded, true)
	s.close()
	return unlessEOF(err)
}

// close lets no more POSTs join, and waits for those that have.
func (s *session) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.posts.Wait()
}

// claim gives an event to the call whose result it is, and reports whether there is one.
func (s *session) claim(event []byte, from *eventReader) bool {
	data := eventData(event)
	var message struct{ ID, Result, Error json.RawMessage }
	if json.Unmarshal(data, &message) != nil || message.Result == nil && message.Error == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	call := s.calls[idValue(message.ID)]
	if call == nil || !call.sent {
		return false
	}
	if call.finish(data, nil) {
		call.room, from.room = from.room, 0
	}
	return true
}

// failCalls ends the wait of the calls that have been sent, and of all later ones if forGood.
func (s *session) failCalls(cause error, forGood bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if forGood {
		s.closed, s.ended = true, cause
	}
	for _, call := range s.calls {
		if call.sent {
			call.finish(nil, cause)
		}
	}
}

// write is for a caller who holds writing. The stream is given up at its first failure.
func (s *session) write(data []byte) error {
	err := s.left.Err()
	if err != nil {
		return err
	}
	s.written += int64(len(data))
	err = s.x.writeNow(data)
	if err != nil {
		s.leave()
		s.x.cut()
	}
	return err
}

func (s *session) pass(event []byte) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.write(event) // results are still wanted for the record
}

// passLarge passes on an event as it arrives, of which start has been read.
func (s *session) passLarge(start []byte, from *eventReader) (err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.write(start) // as in pass
	for last := false; !last && err == nil; {
		var piece []byte
		piece, last, err = from.piece()
		_ = s.write(piece)
	}
	if err != nil {
		s.leave() // nothing can follow half an event
	}
	return err
}

// answer puts a message on the stream. Over HTTP/2, echo is told whether the guest reads it.
func (s *session) answer(message []byte, echo *delivery.Echo) error {
	event := newEvent(message)
	s.writing.Lock()
	defer s.writing.Unlock()
	if echo != nil {
		s.x.stream.Ask(echo, s.written+int64(len(event)))
	}
	// The last byte leaves in one piece with the framing after it, which a client that
	// closes at once would otherwise leave unread.
	split := len(event) - 1
	if err := s.write(event[:split]); err != nil {
		return err
	}
	return s.write(event[split:])
}
