package gateway_test

import (
	"bufio"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/guestdns"
)

const secret = "sk/live+0123456789"

func (w world) withSecret(c api.Credential, others ...api.EgressRule) *guest {
	c.SecretID = w.SetSecret("pay", secret, time.Time{})
	w.Allow(append(others, api.EgressRule{Host: payHost, Credential: &c})...)
	return w.NewSession()
}

var bearer = api.Credential{Header: "Authorization", Prefix: "Bearer ", Env: "PAY_KEY"}

func TestSecretsReachOnlyTheirHost(t *testing.T) {
	each(t, map[string]func(world){
		"it replaces the guest's placeholder": func(w world) {
			g := w.withSecret(bearer)
			w.equal("env", fmt.Sprint(must(w.Host.Gateway.CommandEnv(w.t.Context(), g.Session))), "map[PAY_KEY:"+gateway.Placeholder+"]")
			w.expect(post(g, order, "Authorization", "Bearer "+gateway.Placeholder, "Connection", "Authorization"), genuine)
			w.equal("header", fmt.Sprint(w.Upstream.Effects()[0].Header["Authorization"]), "[Bearer "+secret+"]")
		},
		"HTTP Basic, and plain HTTP only by choice": func(w world) {
			w.expect(postTo(w.withSecret(api.Credential{Username: "me"}), "http://"+payHost, order), denied)
			w.effects(0)
			w.expect(postTo(w.withSecret(api.Credential{Username: "me", AllowPlaintext: true}), "http://"+payHost, order), genuine)
			user, password, _ := (&http.Request{Header: w.Upstream.Effects()[0].Header}).BasicAuth()
			w.equal("pair", user+":"+password, "me:"+secret)
		},
		"a redirect does not carry it": func(w world) {
			g := w.withSecret(bearer, api.EgressRule{Host: "*"})
			g.Client.CheckRedirect = nil
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				if r.Host == payHost {
					http.Redirect(out, r, "https://other.example.com/", http.StatusTemporaryRedirect)
					return
				}
				w.Upstream.Count(r)
			})
			w.expect(get(g, charges), genuine)
			w.expect(post(g, order), genuine)
			w.effects(2)
			w.equal("leaked", strings.Contains(fmt.Sprint(w.Upstream.Effects()), secret), false)
		},
		"a forged Host does not carry it": func(w world) {
			other := netip.MustParseAddr("203.0.113.66")
			w.Upstream.Name("other.example.com", other)
			g := w.withSecret(api.Credential{Header: "X-Key", AllowPlaintext: true}, api.EgressRule{Host: "*"})
			w.expect(post(g, order, "Host", "other.example.com"), "421 host_mismatch")
			w.expect(postTo(g, "https://other.example.com", order, "Host", payHost), "421 host_mismatch")
			w.expect(post(g, order, "Host", payHost+":8443"), "421 host_mismatch")
			w.effects(0)
			w.expect(postTo(g, "http://other.example.com", order, "Host", payHost), genuine)
			w.equal("dialed", fmt.Sprint(w.Upstream.Dialed()), "["+gatewaytest.PublicAddress.String()+":80]")
		},
		"it is not sent to a host that cannot prove its name": func(w world) {
			id := w.SetSecret("pay", secret, time.Time{})
			w.Allow(api.EgressRule{Host: "pay.example.org", Credential: &api.Credential{SecretID: id, Header: "X-Key"}})
			w.expect(postTo(w.NewSession(), "https://pay.example.org", order), "503 upstream_unreachable")
			w.effects(0)
		},
		"an echo is removed from reads, answers, replays and quotes": func(w world) {
			g := w.withSecret(bearer)
			before := g.Checkpoint()
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				out.Header().Set("Echo", r.Header.Get("Authorization"))
				out.Header().Set("Content-Encoding", "gzip")
				if r.Method == http.MethodPut {
					out.WriteHeader(http.StatusInternalServerError)
				}
				packed := gzip.NewWriter(out)
				_, _ = io.WriteString(packed, "you sent "+r.Header.Get("Authorization"))
				_ = packed.Close()
			})
			replies := []reply{get(g, charges), post(g, order)}
			g = g.Restore(before)
			for _, r := range append(replies, w.expect(post(g, order), replayed), w.expect(request(w.t.Context(), g, "PUT", charges, ""), inDoubt)) {
				text := fmt.Sprint(r.header, r.body)
				w.equal("echo in "+text, strings.Contains(text, secret) || !strings.Contains(text, "you sent Bearer ****"), false)
			}
		},
	})
}

// echoService greets, and then repeats what it is sent.
func (w world) echoService(port uint16) {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	w.t.Cleanup(func() { _ = l.Close() })
	w.Upstream.Listen(port, l)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				_, _ = io.Copy(conn, io.MultiReader(strings.NewReader("hello\n"), conn))
				_ = conn.Close()
			}()
		}
	}()
}

func lookUp(address, name string, kind uint16) *dns.Msg {
	return must(dns.Exchange(new(dns.Msg).SetQuestion(name, kind), address))
}

func TestPolicyDecidesWhatIsReached(t *testing.T) {
	each(t, map[string]func(world){
		"no policy reaches nothing, and says so": func(w world) {
			w.PolicyID = ""
			g := w.NewSession()
			for _, url := range []string{charges, "http://" + payHost, "http://203.0.113.9:8080/", "https://203.0.113.9/"} {
				w.equal("message", strings.Contains(w.expect(get(g, url), denied).refusal().Message, "no policy"), true)
			}
			conn := must(g.Dial(w.t.Context(), "tcp", payHost+":5432"))
			must(conn.Write([]byte{0, 0, 0, 8}))
			w.expect(readReply(conn), "reset")
			w.expect(get(g, guestAPI+"/actions"), genuine)
			w.equal("dialed", len(w.Upstream.Dialed()), 0)
		},
		"a session can be given another policy": func(w world) {
			g := w.NewSession()
			w.expect(post(g, order), genuine)
			must(w.Catalog.Sessions.Update(w.t.Context(), w.Project, g.Session.ID, func(s *catalog.Session) error { s.PolicyID = ""; return nil }))
			w.expect(post(g, order), denied)
		},
		"a harmless change to the session disturbs nothing": func(w world) {
			g := w.NewSession()
			w.at("ledger.connected", func() {
				must(w.Catalog.Sessions.Update(w.t.Context(), w.Project, g.Session.ID, func(s *catalog.Session) error { s.State = api.SessionRunning; return nil }))
			})
			w.expect(post(g, order), genuine)
		},
		"private addresses need the operator's leave and a named host": func(w world) {
			private := netip.MustParseAddr("10.1.2.3")
			w.Upstream.Name(payHost, private)
			w.Upstream.Name("any.example.com", private)
			w.Allow(pay, api.EgressRule{Host: "*"}, api.EgressRule{Host: "moved.example.com", ConnectTo: "10.1.2.3:443"})
			g := w.NewSession()
			for _, url := range []string{charges, "https://any.example.com", "https://moved.example.com", "http://10.1.2.3"} {
				w.expect(get(g, url), "403 private_address")
				w.expect(postTo(g, url, order), "403 private_address")
			}
			w.equal("dialed", len(w.Upstream.Dialed()), 0)
			w.AllowPrivate = []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
			w.Host = w.StartHost("lenient")
			g = w.NewSession()
			w.expect(post(g, order), genuine)
			w.expect(get(g, "https://moved.example.com"), genuine)
			w.expect(get(g, "https://any.example.com"), "403 private_address")
		},
		"unrecorded writes and reads bypass the ledger": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Mode: api.ModeUnrecorded}, api.EgressRule{Host: "*", Presets: []string{"openai", "graphql"}})
			g := w.NewSession()
			w.Host.Etcd.Down.Store(true)
			w.expect(post(g, order), genuine)
			w.expect(postTo(g, "https://ai.example.com/v1/chat/completions?a=1;b", order), genuine)
			w.expect(postTo(g, "https://ai.example.com/graphql", `{"query":"{me}"}`), genuine)
			w.expect(postTo(g, "https://ai.example.com/graphql", `{"query":"mutation{pay}"}`), "503 ledger_unavailable")
			effects := w.Upstream.Effects()
			w.equal("as sent", effects[1].URI+effects[2].Body, `/v1/chat/completions?a=1;b{"query":"{me}"}`)
		},
		"a tunnel carries any protocol, until the policy changes": func(w world) {
			w.echoService(5432)
			w.Allow(api.EgressRule{Host: "db.example.com", Ports: []int{5432}, Mode: api.ModeTunnel}, api.EgressRule{Host: "*.db.example.com", Ports: []int{5432}, Mode: api.ModeTunnel})
			g := w.NewSession()
			lookUp(g.DNS, "a.db.example.com.", dns.TypeA)
			finished := must(g.Dial(w.t.Context(), "tcp", "a.db.example.com:5432")).(*net.TCPConn)
			must(finished.Write([]byte("\x00ping")))
			check(finished.CloseWrite())
			w.equal("echo", string(must(io.ReadAll(finished))), "hello\n\x00ping")

			open := bufio.NewReader(must(g.Dial(w.t.Context(), "tcp", "db.example.com:5432")))
			w.equal("greeting", must(open.ReadString('\n')), "hello\n")
			start := time.Now()
			w.equal("active while open", g.Port.LastActive().Before(start), false)
			w.Allow()
			_, err := open.ReadByte()
			w.equal("cut", err != nil, true)
			eventually(w.t, "the guest is idle", func() bool { now := time.Now(); return g.Port.LastActive().Before(now) })
		},
		"a tunnel is found by its TLS name, and leaves TLS alone": func(w world) {
			w.Allow(api.EgressRule{Host: "*.example.com", Mode: api.ModeTunnel})
			g := w.NewSession()
			config := &tls.Config{ServerName: payHost, RootCAs: g.TLS.RootCAs.Clone()}
			config.RootCAs.AppendCertsFromPEM([]byte(w.Upstream.CACert))
			conn := tls.Client(must(g.Dial(w.t.Context(), "tcp", payHost+":443")), config)
			check(conn.HandshakeContext(w.t.Context()))
			w.equal("issuer", fmt.Sprint(conn.ConnectionState().PeerCertificates[0].Issuer), "O=Acme Co")
		},
		"DNS works before Open, and connections wait for it": func(w world) {
			g := w.Start(w.Host, api.NewID("fam"), nil)
			waiting := later(func() reply { return get(g, charges) })
			want := guestdns.Address(payHost).String()
			w.equal("address", lookUp(g.DNS, "PAY.example.com.", dns.TypeA).Answer[0].(*dns.A).A.String(), want)
			none := lookUp(g.DNS, payHost+".", dns.TypeAAAA)
			w.equal("IPv6", fmt.Sprint(none.Rcode, none.Answer), "0 []")
			stream := &dns.Conn{Conn: must(g.Dial(w.t.Context(), "tcp", "169.254.77.1:53"))}
			check(stream.WriteMsg(new(dns.Msg).SetQuestion(payHost+".", dns.TypeA)))
			w.equal("address over TCP", must(stream.ReadMsg()).Answer[0].(*dns.A).A.String(), want)
			time.Sleep(100 * time.Millisecond) // time in which to go wrong
			w.equal("dialed", len(w.Upstream.Dialed()), 0)
			g.Open()
			w.expect(<-waiting, genuine)
		},
		"the log outlasts a restart, and holds no query": func(w world) {
			g := w.NewSession()
			id := postTo(g, charges+"?token=hidden", order).header.Get(api.HeaderAction)
			w.Host.Stop()
			g = w.restart(g)
			get(g, charges)
			get(g, "http://other.example.com:81/x")
			var lines []string
			for _, e := range must(w.Host.Gateway.EgressLog(g.Session.ID, "")).Items {
				lines = append(lines, fmt.Sprint(e.Method, " ", e.Host, e.Path, " ", e.Rule, " ", e.Verdict, " ", e.Status, e.ActionID))
			}
			w.equal("log", strings.Join(lines, "\n"), "POST pay.example.com/v1/charges pay.example.com sent 200"+id+
				"\nGET pay.example.com/v1/charges pay.example.com read 200\nGET other.example.com:81/x  egress_denied 403")
			w.Host.Gateway.Forget(g.Session.ID)
			w.equal("after Forget", len(must(w.Host.Gateway.EgressLog(g.Session.ID, "")).Items), 0)
		},
	})
}
