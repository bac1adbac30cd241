package gateway_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// actPatiently says that its connection may idle for long, so no test races the default limit.
func (w world) actPatiently(out http.ResponseWriter, r *http.Request) {
	out.Header().Set("Keep-Alive", "timeout=60, max=100")
	w.Upstream.Act(out, r)
}

// warmUp has a guest write once, which leaves a connection open.
func (w world) warmUp(g *guest, url string) *guest {
	w.t.Helper()
	w.Upstream.Handle(w.actPatiently)
	w.expect(postTo(g, url, `"first"`), genuine)
	return g
}

func (w world) dialled(want int) {
	w.t.Helper()
	w.equal("connections upstream", len(w.Upstream.Dialed()), want)
}

// newClosingServer serves port 80. It returns a way to close the latest connection from its side.
func (w world) newClosingServer() (server *httptest.Server, hangUp func()) {
	var latest atomic.Value
	server = httptest.NewUnstartedServer(http.HandlerFunc(w.actPatiently))
	server.Config.ConnState = func(conn net.Conn, _ http.ConnState) { latest.Store(conn) }
	server.Start()
	w.t.Cleanup(server.Close)
	w.Upstream.Listen(80, server.Listener)
	return server, func() { _ = latest.Load().(net.Conn).Close() }
}

func TestWritesReuseConnections(t *testing.T) {
	shared := func(url string) func(world) {
		return func(w world) {
			g := w.warmUp(w.NewSession(), url)
			for i := range 5 {
				w.equal("the answer", w.expect(postTo(g, url, fmt.Sprint(i)), genuine).body, fmt.Sprintf(`{"effect":%d}`, i+2))
			}
			w.dialled(1)
		}
	}
	notAfter := func(answer http.HandlerFunc) func(world) {
		return func(w world) {
			g := w.NewSession()
			w.Upstream.Handle(answer)
			w.equal("error", post(g, order).err, nil)
			w.warmUp(g, charges)
			w.dialled(2)
		}
	}
	each(t, map[string]func(world){
		"with TLS":    shared(charges),
		"without TLS": shared(plainCharges),
		"but not another session's, or another origin's": func(w world) {
			w.Allow(api.EgressRule{Host: "*.example.com"})
			g := w.warmUp(w.NewSession(), charges)
			w.warmUp(w.NewSession(), charges)
			w.warmUp(g, plainCharges)
			w.warmUp(g, "https://other.example.com/")
			w.dialled(4)
		},
		"nor past the server's time-out": notAfter(func(out http.ResponseWriter, _ *http.Request) { out.Header().Set("Keep-Alive", "timeout=0") }),
		"nor after a refusal":            notAfter(func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(http.StatusBadRequest) }),
		"nor one with bytes left over": func(w world) {
			notAfter(func(out http.ResponseWriter, _ *http.Request) {
				conn, _, err := http.NewResponseController(out).Hijack()
				check(err)
				w.t.Cleanup(func() { conn.Close() })
				const answer = "HTTP/1.1 200 OK\r\nKeep-Alive: timeout=60\r\nContent-Length: 0\r\n\r\n"
				fmt.Fprint(conn, answer+answer)
			})(w)
		},
	})
}

func TestAReusedConnectionNeverResends(t *testing.T) {
	// This is the case in which an http.Transport sends a request again.
	dropped := func(client func(*guest) *guest, headers ...string) func(world) {
		return func(w world) {
			g := w.warmUp(client(w.NewSession()), charges)
			w.Upstream.Handle(func(_ http.ResponseWriter, r *http.Request) {
				w.Upstream.Handle(w.actPatiently)
				w.Upstream.Count(r)
				panic(http.ErrAbortHandler)
			})
			w.expect(post(g, order, headers...), inDoubt)
			w.expect(post(g, order, headers...), inDoubt)
			w.dialled(1)
			w.effects(2)

			// Such a server gets a new connection for each write.
			w.warmUp(g, charges+"/1")
			w.warmUp(g, charges+"/2")
			w.dialled(3)
		}
	}
	http1 := func(g *guest) *guest { return g }
	each(t, map[string]func(world){
		"over HTTP/1.1":                dropped(http1),
		"with an Idempotency-Key":      dropped(http1, "Idempotency-Key", "k"),
		"from a guest that has HTTP/2": dropped(onlyHTTP2, "Idempotency-Key", "k"),
	})
}

func TestAClosedIdleConnectionCausesNoDoubt(t *testing.T) {
	each(t, map[string]func(world){
		"before the write": func(w world) {
			_, hangUp := w.newClosingServer()
			g := w.warmUp(w.NewSession(), plainCharges)
			hangUp()
			w.expect(postTo(g, plainCharges, order), genuine)
			w.dialled(2)
			w.effects(2)
		},
		"during its claim": func(w world) {
			_, hangUp := w.newClosingServer()
			g := w.warmUp(w.NewSession(), plainCharges)
			w.at(ledger.PointClaimed, hangUp)
			w.expect(postTo(g, plainCharges, order), genuine)
			w.dialled(2)
			w.effects(2)
		},
		"and if the server has gone, the action is void": func(w world) {
			server, _ := w.newClosingServer()
			g := w.warmUp(w.NewSession(), plainCharges)
			w.at(ledger.PointClaimed, server.Close)
			w.expect(postTo(g, plainCharges, order), "503 upstream_unreachable")
			w.awaitState(api.ActionVoid)
			w.effects(1)
		},
	})
}
