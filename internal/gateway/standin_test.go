package gateway_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gate"
)

func (w world) markForDrill() {
	must(w.Catalog.Policies.Update(w.t.Context(), w.Project, w.PolicyID, func(p *catalog.Policy) error {
		p.ForDrill = true
		return nil
	}))
}

// drill gives the policy a stand-in, and returns the count of its effects.
func (w world) drill(peer gate.Peer) *atomic.Int64 {
	w.markForDrill()
	effects := new(atomic.Int64)
	w.t.Cleanup(w.Host.Gateway.SetStandIn(w.PolicyID, func(_ context.Context, req gateway.StandInRequest) (func() *api.Response, func()) {
		if req.Peer != nil {
			*req.Peer = peer
		}
		return func() *api.Response {
			effects.Add(1)
			return &api.Response{Status: http.StatusCreated}
		}, func() {}
	}))
	return effects
}

func TestUnderADrillsPolicyNothingIsDialledForAWrite(t *testing.T) {
	expect := func(mode string, present bool, want string) func(world) {
		return func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Mode: mode})
			w.markForDrill()
			if present {
				w.drill(gate.Peer{})
			}
			if got := post(w.NewSession(), order); got.String() != want || len(w.Upstream.Dialed()) > 0 {
				w.t.Errorf("a write over TLS got %s, want %s; dialled: %v", got, want, w.Upstream.Dialed())
			}
		}
	}
	each(t, map[string]func(world){
		"recorded":             expect(api.ModeLedger, true, "201"),
		"unrecorded":           expect(api.ModeUnrecorded, true, "201"),
		"the stand-in is gone": expect(api.ModeLedger, false, denied),
	})
}

func TestUnderADrillATunnelMeetsAStandIn(t *testing.T) {
	each(t, withSQL(map[string]func(*sqlServer){
		"which follows a script, behind the guard": func(db *sqlServer) {
			effects := db.drill(gate.Peer{Scripted: true, Greeting: []byte("hello\n"), Reply: []byte("ok\n")})
			g := db.NewSession()
			before := g.Checkpoint()
			db.open(g, "INSERT", "COMMIT")
			db.refuses(g.Fork(before, api.LedgerShared), api.RefusedHeld)
			db.equal("effects", effects.Load(), int64(1))
			db.equal("connections upstream", len(db.Upstream.Dialed()), 0)
		},
		"which by default takes all, and says nothing": func(db *sqlServer) {
			db.Allow(api.EgressRule{Host: sqlHost, Ports: []int{5432}, Mode: api.ModeTunnel})
			effects := db.drill(gate.Peer{})
			conn := must(db.NewSession().Dial(db.t.Context(), "tcp", sqlAddress))
			defer conn.Close()
			fmt.Fprintln(conn, "INSERT")
			check(conn.(interface{ CloseWrite() error }).CloseWrite())
			db.equal("its reply", string(must(io.ReadAll(conn))), "")
			db.equal("effects", effects.Load(), int64(1))
			db.equal("connections upstream", len(db.Upstream.Dialed()), 0)
		},
		"or a test server, unless its address is private": func(db *sqlServer) {
			db.Upstream.Name("test.example.com", netip.MustParseAddr("127.0.0.1"))
			effects := db.drill(gate.Peer{TestServer: "test.example.com:5432"})
			db.refuses(db.NewSession(), api.RefusedPrivate)
			db.equal("effects", effects.Load(), int64(0))
		},
	}))
}

func TestUnderADrillAWebSocketMeetsAStandIn(t *testing.T) {
	const switched = http.StatusSwitchingProtocols
	each(t, map[string]func(world){
		"which follows a script, behind the guard": func(w world) {
			w.serveWebSockets(api.WebSocketsGuarded)
			effects := w.drill(gate.Peer{Scripted: true, Reply: []byte("hi")})
			g := w.NewSession()
			before := g.Checkpoint()
			w.openWebSocket(g, switched)
			w.openWebSocket(g.Fork(before, api.LedgerShared), http.StatusPreconditionRequired)
			w.equal("effects", effects.Load(), int64(1))
			w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
		},
		"for which listening and closing are no effect": func(w world) {
			w.serveWebSockets("")
			effects := w.drill(gate.Peer{Scripted: true, Greeting: []byte("welcome")})
			options := &websocket.DialOptions{HTTPClient: w.NewSession().Client, Subprotocols: []string{"chat", "other"}}
			conn, _, err := websocket.Dial(w.t.Context(), charges, options) //nolint:bodyclose // Dial owns it
			_, greeting, err := must(conn, err).Read(w.t.Context())
			w.equal("what it was told", conn.Subprotocol()+" "+string(must(greeting, err)), "chat welcome")
			check(conn.Close(websocket.StatusNormalClosure, ""))
			w.equal("effects", effects.Load(), int64(0))
		},
		"or a test server, which gets no credential": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Credential: &api.Credential{SecretID: w.SetSecret("key", "the-real-key", time.Time{}), Header: "Authorization"}})
			authorization := make(chan string, 1)
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				authorization <- r.Header.Get("Authorization")
				conn := must(websocket.Accept(out, r, nil))
				defer func() { _ = conn.CloseNow() }()
				_, message, err := conn.Read(w.t.Context())
				check(conn.Write(w.t.Context(), websocket.MessageText, must(message, err)))
			})
			effects := w.drill(gate.Peer{TestServer: "test.example.com:80"})
			w.openWebSocket(w.NewSession(), switched)
			w.equal("the credential", <-authorization, "")
			w.equal("the port", w.Upstream.Dialed()[0].Port(), uint16(80))
			w.equal("effects", effects.Load(), int64(1))
		},
		"nor a URL that the real key has presigned": func(w world) {
			key := w.SetSecret("aws", `{"AccessKeyId":"AKIAIOSFODNN7EXAMPLE","SecretAccessKey":"real","SessionToken":"the-real-token"}`, time.Time{})
			w.Allow(api.EgressRule{Host: payHost, Credential: &api.Credential{Type: api.CredentialAWS, SecretID: key}})
			queries := make(chan string, 1)
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				queries <- r.URL.RawQuery
				_ = must(websocket.Accept(out, r, nil)).CloseNow()
			})
			w.drill(gate.Peer{TestServer: "test.example.com:80"})
			const query = "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=cairn%2F20300101%2Feu-west-1%2Ftranscribe%2Faws4_request" +
				"&X-Amz-Date=20300101T000000Z&X-Amz-Expires=60&X-Amz-SignedHeaders=host&X-Amz-Signature=00"
			conn, _, err := websocket.Dial(w.t.Context(), charges+"?"+query, &websocket.DialOptions{HTTPClient: w.NewSession().Client}) //nolint:bodyclose // Dial owns it
			_ = must(conn, err).CloseNow()
			w.equal("the query", <-queries, query)
		},
	})
}

func TestUnderADrillALargeWriteGoesToTheStandIn(t *testing.T) {
	cases := map[string]func(world){}
	for _, mode := range []string{api.ModeLedger, api.ModeUnrecorded} {
		cases[mode] = func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Mode: mode})
			w.drill(gate.Peer{})
			w.equal("the answer", w.uploadLarge(w.NewSession()).String(), "201")
			w.equal("connections upstream", len(w.Upstream.Dialed()), 0)
			w.awaitSpooled(0)
		}
	}
	each(t, cases)
}
