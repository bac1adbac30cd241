package gateway_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
)

func TestHTTP2(t *testing.T) {
	cases := map[string]func(world){
		"only a client that insists gets it": func(w world) {
			g := onlyHTTP2(w.NewSession())
			version := func() string {
				resp, err := g.Client.Get(charges)
				check(err)
				defer resp.Body.Close()
				return resp.Proto
			}
			w.equal("insisting", version(), "HTTP/2.0")
			g.Client.Transport = &http.Transport{DialContext: g.Dial, TLSClientConfig: g.TLS.Clone(), ForceAttemptHTTP2: true}
			w.equal("offering both", version(), "HTTP/1.1")
		},
		"writes share a connection, and hold nothing": func(w world) {
			g := onlyHTTP2(w.NewSession())
			w.equal("replies", together(40, func(i int) reply { return post(g, fmt.Sprint(i)) }), "map[200:40]")
			w.expect(post(g.Restore(g.Checkpoint()), order), genuine)
		},
		"a large answer is replayed whole, and one too large is passed on": func(w world) {
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				_, _ = io.WriteString(out, strings.Repeat("0123456789", 450_000*w.Upstream.Count(r)))
			})
			g := onlyHTTP2(w.NewSession())
			before := g.Checkpoint()
			first := w.expect(post(g, order), genuine)
			g = onlyHTTP2(g.Restore(before))
			w.equal("same", w.expect(post(g, order), replayed).body == first.body, true)
			w.equal("bytes", len(w.expect(post(g, reworded), genuine).body), 9_000_000)
		},
		"events come as they happen, and a change of policy resets only their stream": func(w world) {
			other := api.EgressRule{Host: "other.example.com"}
			w.Allow(pay, other)
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				w.Upstream.Count(r)
				out.Header().Set("Content-Type", "text/event-stream")
				_, _ = io.WriteString(out, "data: 1\n\n")
				out.(http.Flusher).Flush()
				<-w.t.Context().Done()
			})
			f := w.dialFramed(w.NewSession())
			f.post(order)
			w.equal("event", string(until(f, func(*http2.DataFrame) bool { return true }).Data()), "data: 1\n\n")
			w.Allow(other)
			w.equal("reset", until(f, func(*http2.RSTStreamFrame) bool { return true }).ErrCode, http2.ErrCodeInternal)
			f.post(order)
			w.equal("next", f.head().PseudoValue("status"), "403")
		},
		"a refusal leaves the connection in use": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, OtherWrites: "deny"})
			f := w.dialFramed(w.NewSession())
			for range 3 {
				f.post(order)
				w.equal("status", f.head().PseudoValue("status"), "403")
			}
		},
		"the credential is added, and kept from the guest": func(w world) {
			id := w.SetSecret("key", "sk_live_0123456789", time.Time{})
			w.Allow(api.EgressRule{Host: payHost, Credential: &api.Credential{SecretID: id, Header: "Authorization"}})
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				w.Upstream.Count(r)
				_, _ = io.WriteString(out, r.Header.Get("Authorization"))
			})
			got := w.expect(post(onlyHTTP2(w.NewSession()), order), genuine)
			header := w.Upstream.Effects()[0].Header
			w.equal("upstream", header.Get("Authorization")+header.Get("Cairn-Stream"), "sk_live_0123456789")
			w.equal("leaked", strings.Contains(got.body, "sk_live_0123456789"), false)
		},
		"a drill's stand-in answers": func(w world) {
			defer w.Host.Gateway.SetStandIn(w.PolicyID, func(context.Context, gateway.StandInRequest) (func() *api.Response, func()) {
				return func() *api.Response { return &api.Response{Status: http.StatusCreated} }, func() {}
			})()
			w.expect(post(onlyHTTP2(w.NewSession()), order), "201")
			w.equal("dialled", len(w.Upstream.Dialed()), 0)
		},
		"a command that is run once is in doubt when its stream is reset": func(w world) {
			g := onlyHTTP2(w.NewSession())
			resp, err := g.Client.Post("http://cairn.internal/v1/once", "application/json", strings.NewReader(`{"key":"k","command":["true"]}`))
			check(err)
			w.equal("status", resp.StatusCode, http.StatusAccepted)
			w.awaitState(api.ActionSending)
			check(resp.Body.Close())
			w.awaitState(api.ActionInDoubt)
			w.expect(get(g, "http://cairn.internal/v1/actions"), genuine)
		},
		"a body with no length counts as one": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Presets: []string{"graphql"}, Routes: []api.Route{{Path: "/graphql", Operation: "b", TreatAs: api.TreatAsDeny}}})
			f := w.dialFramed(w.NewSession())
			for body, want := range map[string]string{"": "200", `{"query":"mutation{b}"}`: "403"} {
				f.open("GET", "/graphql?query=%7Ba%7D", body)
				w.equal("with the body "+body, f.head().PseudoValue("status"), want)
			}
		},
		"what would break HTTP/1.1's first line is refused": func(w world) {
			f := w.dialFramed(w.NewSession())
			for method, path := range map[string]string{"DELETE /other": "/", "POST": "/?a b"} {
				f.open(method, path, order)
				w.equal(method, f.head().PseudoValue("status"), "400")
			}
			w.equal("dialled", len(w.Upstream.Dialed()), 0)
		},
	}
	for _, url := range []string{charges, plainCharges} {
		cases["a write matches its like in HTTP/1.1 at "+url] = func(w world) {
			g := w.NewSession()
			before := g.Checkpoint()
			w.expect(postTo(g, url, order, "Pragma", "no-cache"), genuine)
			g = onlyHTTP2(g.Restore(before))
			w.expect(postTo(g, url, reworded), held)
			w.equal("replay", w.expect(postTo(g, url, order, "Pragma", "no-cache"), replayed).body, `{"effect":1}`)
			w.equal("repeat", w.expect(postTo(g, url, order, "Pragma", "no-cache"), genuine).body, `{"effect":2}`)
		}
	}
	for _, mode := range []string{api.ModeLedger, api.ModeUnrecorded} {
		cases["gRPC is refused in its own terms under "+mode] = func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Mode: mode})
			g := w.NewSession()
			conn := must(grpc.NewClient("passthrough:///"+payHost+":443", grpc.WithTransportCredentials(credentials.NewTLS(g.TLS)),
				grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) { return g.Dial(ctx, "tcp", address) })))
			defer conn.Close()
			_, err := grpc_health_v1.NewHealthClient(conn).Check(w.t.Context(), &grpc_health_v1.HealthCheckRequest{})
			if status.Code(err) != codes.PermissionDenied || !strings.Contains(err.Error(), `mode = "guarded"`) || len(w.Upstream.Dialed()) > 0 {
				w.t.Fatalf("got %v; dialled: %v", err, w.Upstream.Dialed())
			}
		}
	}
	each(t, cases)
}

func TestCurlOverHTTP2IsProtectedAndCanStillRepeat(t *testing.T) {
	each(t, map[string]func(world){"prior knowledge": func(w world) {
		w.repeatAndRetry("80", "sh", "-c", `curl -sS --http2-prior-knowledge --noproxy '*' --connect-to "::$0" --max-time "$2" -d amount=1 `+plainCharges)
	}})
}

// repeatAndRetry runs a client that means a port, and takes what those in realClients do.
func (w world) repeatAndRetry(port, program string, args ...string) {
	g, caFile := w.NewSession(), filepath.Join(w.t.TempDir(), "ca.pem")
	g.Assume(payHost + ":" + port)
	check(os.WriteFile(caFile, w.Host.Gateway.CACert(), 0o600))
	run := func(timeout string) string {
		out, _ := exec.CommandContext(w.t.Context(), must(exec.LookPath(program)), slices.Concat(args, []string{g.TCP, caFile, timeout})...).CombinedOutput()
		return string(out)
	}
	for i := range 3 {
		w.equal("deliberate repeat", run("60"), fmt.Sprintf(`{"effect":%d}`, i+1))
	}
	release := w.stall()
	eventually(w.t, "a request times out after it is sent", func() bool { run("1"); return len(w.Upstream.Effects()) == 4 })
	release()
	w.equal("retry", run("60"), `{"effect":4}`)
	w.effects(4)
}
