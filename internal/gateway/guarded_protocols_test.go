package gateway_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// serveWebSockets echoes each message but "slow", to which it only pings. It returns a
// channel that gets each socket, and one that is told once that ping has been answered.
func (w world) serveWebSockets(setting string) (accepted chan *websocket.Conn, stalled chan struct{}) {
	accepted, stalled = make(chan *websocket.Conn, 8), make(chan struct{}, 1)
	w.Allow(api.EgressRule{Host: payHost, WebSockets: setting})
	w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(out, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		accepted <- conn
		for ctx := w.t.Context(); err == nil; {
			var message []byte
			_, message, err = conn.Read(ctx)
			if string(message) == "slow" {
				go func() { _ = conn.Ping(ctx); stalled <- struct{}{} }()
			} else if err == nil {
				err = conn.Write(ctx, websocket.MessageText, message)
			}
		}
	})
	return accepted, stalled
}

// openWebSocket checks the handshake's status. If it is 101, a message is then echoed.
func (w world) openWebSocket(g *guest, want int) *websocket.Conn {
	w.t.Helper()
	ctx, dialled := w.t.Context(), len(w.Upstream.Dialed())
	conn, resp, err := websocket.Dial(ctx, charges, &websocket.DialOptions{HTTPClient: g.Client}) //nolint:bodyclose // Dial owns it
	if resp == nil {
		w.t.Fatal(err)
	}
	w.equal("status", resp.StatusCode, want)
	if err != nil {
		w.equal("connections upstream", len(w.Upstream.Dialed()), dialled)
		return nil
	}
	w.t.Cleanup(func() { _ = conn.CloseNow() })
	check(conn.Write(ctx, websocket.MessageText, []byte("hi")))
	_, echo, err := conn.Read(ctx)
	w.equal("echo", string(must(echo, err)), "hi")
	return conn
}

func TestWebSocketsAreGuardedOrDeniedAsTheirRuleSays(t *testing.T) {
	const switched = http.StatusSwitchingProtocols
	each(t, map[string]func(world){
		"a fork from before is held until waived, and one from after is not": func(w world) {
			w.serveWebSockets(api.WebSocketsGuarded)
			g := w.NewSession()
			before := g.Checkpoint()
			check(w.openWebSocket(g, switched).Close(websocket.StatusNormalClosure, ""))
			fork := g.Fork(before, api.LedgerShared)
			w.openWebSocket(fork, http.StatusPreconditionRequired)
			w.equal("told", refusedConnections(fork)[0].Error.Actions[0].Operation, "websocket")
			w.expect(post(fork, order), held)
			w.openWebSocket(g.Fork(g.Checkpoint(), api.LedgerShared), switched)
			w.waive(fork, api.WaiverCreate{All: true})
			w.openWebSocket(fork, switched)
			w.allDone(3)
		},
		"a pong claims nothing, and leaves a socket idle": func(w world) {
			accepted, _ := w.serveWebSockets(api.WebSocketsGuarded)
			g := w.NewSession()
			w.openWebSocket(g, switched).CloseRead(w.t.Context())
			w.hastyCheckpoint(g)
			check((<-accepted).Ping(w.t.Context()))
			w.allDone(1)
			w.openWebSocket(g.SuspendAndResume(nil), switched)
		},
		"a ping is no answer": func(w world) {
			_, stalled := w.serveWebSockets(api.WebSocketsGuarded)
			g := w.NewSession()
			conn := w.openWebSocket(g, switched)
			conn.CloseRead(w.t.Context())
			check(conn.Write(w.t.Context(), websocket.MessageText, []byte("slow")))
			<-stalled
			w.openWebSocket(g.Fork(g.Checkpoint(), api.LedgerShared), http.StatusPreconditionRequired)
		},
		"by default they are unrecorded, and a change of that cuts them": func(w world) {
			w.serveWebSockets("")
			conn := w.openWebSocket(w.NewSession(), switched)
			w.allDone(0)
			w.Allow(api.EgressRule{Host: payHost, WebSockets: api.WebSocketsGuarded})
			_, _, err := conn.Read(w.t.Context())
			w.equal("cut", err != nil, true)
		},
		"deny refuses nothing else": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, WebSockets: api.WebSocketsDeny})
			g := w.NewSession()
			w.openWebSocket(g, http.StatusForbidden)
			w.expect(get(g, charges, "Connection", "Upgrade", "Upgrade", "h2c, WebSocket"), denied)
			w.expect(get(g, charges), genuine)
		},
		"a build cannot have a guarded one": func(w world) {
			w.serveWebSockets(api.WebSocketsGuarded)
			w.openWebSocket(w.NewBuild(), http.StatusForbidden)
		},
	})
}

// grpcService answers any check but one for "slow", of which it tells stalled.
type grpcService struct {
	grpc_health_v1.UnimplementedHealthServer
	w       world
	secure  bool
	stalled chan struct{}
}

func (s *grpcService) Check(ctx context.Context, req *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	if req.GetService() == "slow" {
		close(s.stalled)
		<-ctx.Done()
	}
	return &grpc_health_v1.HealthCheckResponse{}, nil
}

func (w world) serveGRPC(secure bool) *grpcService {
	s, transport := &grpcService{w: w, secure: secure, stalled: make(chan struct{})}, insecure.NewCredentials()
	if secure {
		lender := httptest.NewTLSServer(nil) // its certificate is Upstream's
		lender.Close()
		transport = credentials.NewServerTLSFromCert(&lender.TLS.Certificates[0])
	}
	server, l := grpc.NewServer(grpc.Creds(transport)), must(net.Listen("tcp", "127.0.0.1:0"))
	grpc_health_v1.RegisterHealthServer(server, s)
	go func() { _ = server.Serve(l) }()
	w.t.Cleanup(server.Stop)
	w.Upstream.Listen(50051, l)
	w.Allow(api.EgressRule{Host: "rpc.example.com", Ports: []int{50051}, Mode: api.ModeGuarded})
	return s
}

// call makes one call on a new channel, which it leaves open.
func (s *grpcService) call(g *guest, service string) (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	if s.secure {
		roots := g.TLS.RootCAs.Clone()
		roots.AppendCertsFromPEM([]byte(s.w.Upstream.CACert))
		transport = credentials.NewClientTLSFromCert(roots, "")
	}
	conn := must(grpc.NewClient("passthrough:///rpc.example.com:50051", grpc.WithTransportCredentials(transport), grpc.WithNoProxy(),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return g.Dial(ctx, "tcp", address) })))
	context.AfterFunc(s.w.t.Context(), func() { _ = conn.Close() })
	_, err := grpc_health_v1.NewHealthClient(conn).Check(s.w.t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service})
	return conn, err
}

func (s *grpcService) holds(g *guest) {
	s.w.t.Helper()
	dialled := len(s.w.Upstream.Dialed())
	conn, err := s.call(g, "")
	check(conn.Close())
	s.w.equal("the call failed", err != nil, true)
	s.w.equal("connections upstream", len(s.w.Upstream.Dialed()), dialled)
	s.w.equal("refusal", refusedConnections(g)[0].Error.Code, api.RefusedHeld)
}

func TestGRPCIsGuarded(t *testing.T) {
	forks := func(secure bool) func(world) {
		return func(w world) {
			s, g := w.serveGRPC(secure), w.NewSession()
			before := g.Checkpoint()
			check(must(s.call(g, "")).Close())
			fork := g.Fork(before, api.LedgerShared)
			s.holds(fork)
			must(s.call(g.Fork(g.Checkpoint(), api.LedgerShared), ""))
			w.waive(fork, api.WaiverCreate{All: true})
			must(s.call(fork, ""))
			w.allDone(3)
		}
	}
	each(t, map[string]func(world){
		"a fork from before is held until waived, and one from after is not": forks(false),
		"the same over TLS": forks(true),
		"an idle channel holds nothing": func(w world) {
			s, g := w.serveGRPC(false), w.NewSession()
			must(s.call(g, ""))
			must(s.call(g.SuspendAndResume(nil), ""))
		},
		"a capture in mid-call holds": func(w world) {
			s, g := w.serveGRPC(false), w.NewSession()
			go func() { _, _ = s.call(g, "slow") }()
			<-s.stalled
			s.holds(g.Fork(g.Checkpoint(), api.LedgerShared))
		},
	})
}
