package gateway_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

func sendCall(id int) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"send"}}`, id)
}

func result(id int, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"%s"}]}}`, id, text)
}

// sseServer accepts every call, and leaves its results to the test. It has its
// session's ID in the endpoint's path, and ends its lines with CRLF.
type sseServer struct {
	world
	// origin is the endpoint's, if that is not the stream's.
	origin   string
	sessions atomic.Int64
	// messages go to the latest stream. An empty one ends it.
	messages atomic.Pointer[chan string]
}

func newSSEServer(w world) *sseServer {
	s := &sseServer{world: w}
	w.Upstream.Handle(s.serve)
	w.Allow(api.EgressRule{Host: payHost, Presets: []string{"mcp"}})
	return s
}

func (s *sseServer) serve(out http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodPost {
		s.Upstream.Count(r)
		out.WriteHeader(http.StatusAccepted)
		return
	}
	messages := make(chan string)
	s.messages.Store(&messages)
	out.Header().Set("Content-Type", "text/event-stream")
	_, _ = fmt.Fprintf(out, "\ufeff: hello\r\n\r\nevent: endpoint\r\ndata: %s/messages/%d\r\n\r\n", s.origin, s.sessions.Add(1))
	for {
		out.(http.Flusher).Flush()
		select {
		case <-r.Context().Done():
			return
		case message := <-messages:
			if message == "" {
				return
			}
			_, _ = fmt.Fprintf(out, "event: message\r\ndata: %s\r\n\r\n", message)
		}
	}
}

// say puts a message on the stream, once there have been so many calls.
func (s *sseServer) say(calls int, message string) {
	s.awaitEffects(calls)
	*s.messages.Load() <- message
}

type sseClient struct {
	g        *guest
	conn     net.Conn
	events   *bufio.Reader
	endpoint string
}

func (s *sseServer) connect(g *guest) *sseClient {
	conn := must(g.Dial(s.t.Context(), "tcp", payHost+":80"))
	s.t.Cleanup(func() { _ = conn.Close() })
	must(fmt.Fprintf(conn, "GET /sse HTTP/1.1\r\nHost: %s\r\n\r\n", payHost))
	resp := must(http.ReadResponse(bufio.NewReader(conn), nil)) //nolint:bodyclose // the connection is closed
	c := &sseClient{g: g, conn: conn, events: bufio.NewReader(resp.Body)}
	c.endpoint = c.next()
	if s.origin == "" {
		c.endpoint = "http://" + payHost + c.endpoint
	}
	return c
}

// next returns the next event's data.
func (c *sseClient) next() (data string) {
	for {
		line := strings.TrimSpace(must(c.events.ReadString('\n')))
		if line == "" && data != "" {
			return data
		}
		if rest, ok := strings.CutPrefix(line, "data: "); ok {
			data += rest
		}
	}
}

func (c *sseClient) post(message string) reply { return postTo(c.g, c.endpoint, message) }

func (w world) contains(text, part string) {
	w.t.Helper()
	if !strings.Contains(text, part) {
		w.t.Fatalf("%q is missing from %.400q", part, text)
	}
}

func TestACallsResultComesOnItsSSEStream(t *testing.T) {
	called := func(then func(w world, s *sseServer, c *sseClient)) func(world) {
		return func(w world) {
			s := newSSEServer(w)
			c := s.connect(w.NewSession())
			w.expect(c.post(sendCall(1)), "202")
			w.awaitEffects(1)
			then(w, s, c)
		}
	}
	each(t, map[string]func(world){
		"it is recorded first, and other messages pass": called(func(w world, s *sseServer, c *sseClient) {
			question := `{"jsonrpc":"2.0","id":1,"method":"ping"}`
			s.say(1, question)
			w.equal("question", c.next(), question)
			s.say(1, result(1, "one"))
			w.equal("result", c.next(), result(1, "one"))
			w.equal("state", w.Actions()[0].State, api.ActionDone)
			w.equal("upstream's URL", w.Upstream.Effects()[0].URI, "/messages/1")
		}),
		"read, and the stream closed": called(func(w world, s *sseServer, c *sseClient) {
			s.say(1, result(1, "one"))
			c.next()
			check(c.conn.Close())
			w.expect(s.connect(c.g).post(sendCall(2)), "202")
			s.say(2, result(2, "two"))
		}),
		"the stream closed before the result": called(func(w world, s *sseServer, c *sseClient) {
			check(c.conn.Close())
			s.say(1, result(1, "one"))
			c = s.connect(c.g)
			w.expect(c.post(sendCall(2)), "202")
			w.equal("replay", c.next(), result(2, "one"))
		}),
		"the stream closed with the result unread": called(func(w world, s *sseServer, c *sseClient) {
			written := w.answered()
			s.say(1, result(1, "one"))
			<-written
			check(c.conn.Close())
			c = s.connect(c.g)
			w.expect(c.post(sendCall(2)), "202")
			w.equal("replay", c.next(), result(2, "one"))
		}),
		"upstream's stream breaks": called(func(w world, s *sseServer, c *sseClient) {
			s.say(1, "")
			w.contains(c.next(), "in_doubt: ")
			must(io.ReadAll(c.events))
			c = s.connect(c.g)
			w.expect(c.post(sendCall(2)), "202")
			w.contains(c.next(), "in_doubt: ")
			w.effects(1)
		}),
		"a result too large to record is passed on, and leaves a doubt": called(func(w world, s *sseServer, c *sseClient) {
			large := result(1, strings.Repeat("x", gate.MaxAnswerBytes))
			s.say(1, large)
			w.equal("passed on", c.next() == large, true)
			w.awaitState(api.ActionInDoubt)
		}),
		"an id that is in use, or a batch, is refused": called(func(w world, _ *sseServer, c *sseClient) {
			w.expect(c.post(sendCall(1)), "400 bad_request")
			w.expect(c.post("["+sendCall(2)+"]"), "400 bad_request")
			w.effects(1)
		}),
		"a fork cannot use its source's endpoint": called(func(w world, _ *sseServer, c *sseClient) {
			fork := c.g.Fork(c.g.Checkpoint(), api.LedgerShared)
			w.expect(postTo(fork, c.endpoint, sendCall(2)), "400 bad_request")
			w.effects(1)
		}),
		"upstream's own error comes as the tool's": func(w world) {
			c := newSSEServer(w).connect(w.NewSession())
			w.failOnce(http.StatusTooManyRequests, false)
			w.expect(c.post(sendCall(1)), "202")
			w.contains(c.next(), "status 429 and no result: upstream's own words")
			w.awaitState(api.ActionVoid)
		},
	})
}
