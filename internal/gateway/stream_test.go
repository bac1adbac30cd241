package gateway_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// events has upstream stream whatever is sent on the channel, until it is closed.
func (w world) events() chan<- string {
	events := make(chan string, 4)
	w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
		w.Upstream.Count(r)
		out.Header().Set("Content-Type", "text/event-stream")
		for http.NewResponseController(out).Flush() == nil {
			select {
			case <-r.Context().Done():
				return
			case event, open := <-events:
				if event == "abort" {
					panic(http.ErrAbortHandler)
				} else if !open {
					return
				}
				_, _ = fmt.Fprintf(out, "data: %s\n\n", event)
			}
		}
	})
	return events
}

// listen returns a function that reads the next event, or says how the stream ended.
func (w world) listen(g *guest, method string) (next func() string) {
	resp, err := g.Client.Do(must(http.NewRequestWithContext(w.t.Context(), method, charges, nil)))
	check(err)
	w.t.Cleanup(func() { _ = resp.Body.Close() })
	lines := bufio.NewScanner(resp.Body)
	return func() string {
		for lines.Scan() {
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				return data
			}
		}
		return map[bool]string{true: "end", false: "broken"}[lines.Err() == nil]
	}
}

func TestStreams(t *testing.T) {
	each(t, map[string]func(world){
		"a read's events arrive one by one, until the policy changes": func(w world) {
			g, events := w.withSecret(bearer), w.events()
			next := w.listen(g, "GET")
			for _, event := range []string{"one", "two"} {
				events <- event
				w.equal("event", next(), event)
				w.withSecret(bearer, api.EgressRule{Host: event + ".example.com"})
			}
			w.Allow()
			w.equal("after the change", next(), "broken")
		},
		"a WebSocket works both ways, until the policy changes": func(w world) {
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				conn := websocket.NetConn(context.Background(), must(websocket.Accept(out, r, nil)), websocket.MessageText)
				_, _ = io.Copy(conn, conn)
				_ = conn.Close()
			})
			ctx := w.t.Context()
			conn, _, err := websocket.Dial(ctx, charges, &websocket.DialOptions{HTTPClient: w.withSecret(bearer).Client}) //nolint:bodyclose // Dial owns it
			check(must(conn, err).Write(ctx, websocket.MessageText, []byte("ping s")))
			_, echo, err := conn.Read(ctx)
			w.equal("echo", string(must(echo, err)), "ping s")
			w.Allow(api.EgressRule{Host: payHost, Routes: []api.Route{{Path: "/v1/", TreatAs: api.TreatAsDeny}}})
			_, _, err = conn.Read(ctx)
			w.equal("cut", err != nil, true)
		},
		"no other upgrade is passed on": func(w world) {
			w.Upstream.Handle(func(_ http.ResponseWriter, r *http.Request) { w.Upstream.Count(r) })
			w.expect(get(w.NewSession(), charges, "Connection", "Upgrade", "Upgrade", "h2c"), genuine)
			w.equal("upgrade", w.Upstream.Effects()[0].Header.Get("Upgrade"), "")
		},
		"a write's events arrive at once, and its last waits for the record": func(w world) {
			g, events := w.NewSession(), w.events()
			before, wake := g.Checkpoint(), make(chan struct{})
			w.at(ledger.PointSent, func() { <-wake })
			next := w.listen(g, "POST")
			events <- "one"
			w.equal("event", next(), "one")
			events <- "[DONE]"
			last := make(chan string)
			go func() { last <- next() + " " + string(w.Actions()[0].State) }()
			g.Checkpoint()
			close(wake)
			w.equal("last event", <-last, "[DONE] done")
			w.equal("then", next(), "end")
			again := w.listen(g.Restore(before), "POST")
			w.equal("replay", again()+again()+again(), "one[DONE]end")
			w.effects(1)
		},
		"a write's stream that breaks is in doubt": func(w world) {
			g, events := w.NewSession(), w.events()
			next := w.listen(g, "POST")
			events <- "one"
			w.equal("event", next(), "one")
			events <- "abort"
			w.equal("then", next(), "broken")
			w.awaitState(api.ActionInDoubt)
		},
	})
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestLimits(t *testing.T) {
	each(t, map[string]func(world){
		"a write over the limit, or endless, gets 413": func(w world) {
			w.Host.Gateway.Spool().MaxBytes = gateway.MaxRequestBytes
			g := w.NewSession()
			conn := rawPost(g, strings.Repeat("x", gateway.MaxRequestBytes+1))
			w.expect(readReply(conn), "413 too_large")
			check(conn.Close())

			conn = must(g.Dial(w.t.Context(), "tcp", payHost+":80")).(*net.TCPConn)
			go func() { _ = must(http.NewRequest("POST", "http://"+payHost, zeros{})).Write(conn) }()
			w.expect(readReply(conn), "413 too_large")
			check(conn.Close())
			w.equal("dialed", len(w.Upstream.Dialed()), 0)
			w.expect(rawExchange(g, strings.Repeat("x", gateway.MaxRequestBytes)), genuine)
		},
		"an answer too large to keep is relayed whole, and never repeated": func(w world) {
			const size = gateway.MaxAnswerBytes + 1<<20
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				w.Upstream.Count(r)
				_, _ = io.CopyN(out, zeros{}, size)
			})
			g := w.NewSession()
			before := g.Checkpoint()
			w.equal("size", len(w.expect(post(g, order), genuine).body), size)
			w.expect(post(g.Restore(before), order), "409 already_happened")
			w.effects(1)
		},
	})
}
