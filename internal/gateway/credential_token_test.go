package gateway_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
)

const (
	issuerHost   = "id.example.com"
	clientSecret = "client-secret-1"
	noCredential = "503 credential_unavailable"
)

// tokenIssuer is a token endpoint, and a service that takes only its latest token. Each
// refresh token works once, and a second use of one ends the grant.
type tokenIssuer struct {
	api http.HandlerFunc

	mu           sync.Mutex
	life         int
	clientSecret string
	issued       int
	revoked      bool
	form         string
}

func (w world) newIssuer() *tokenIssuer {
	i := &tokenIssuer{api: w.Upstream.Act, life: 3600, clientSecret: clientSecret}
	w.Upstream.Handle(i.serve)
	return i
}

func (i *tokenIssuer) with(change func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change()
}

func (i *tokenIssuer) count() (n int) {
	i.with(func() { n = i.issued })
	return n
}

func (i *tokenIssuer) serve(out http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	out.Header().Set("Content-Type", "application/json")
	switch id, password, _ := r.BasicAuth(); {
	case r.Host != issuerHost && r.Header.Get("Authorization") == fmt.Sprint("Bearer access-", i.issued) && !i.revoked:
		i.api(out, r)
	case r.Host != issuerHost:
		out.WriteHeader(http.StatusUnauthorized)
	case id+r.PostFormValue("client_id") != "agent" || password+r.PostFormValue("client_secret") != i.clientSecret:
		out.WriteHeader(http.StatusUnauthorized)
		must(fmt.Fprintf(out, `{"error":"invalid_client","error_description":"you sent %s"}`, r.PostForm.Encode()))
	case r.PostFormValue("grant_type") == api.GrantRefreshToken && r.PostFormValue("refresh_token") != fmt.Sprint("refresh-", i.issued):
		i.issued = -1
		http.Error(out, "that refresh token has been used", http.StatusBadRequest)
	default:
		i.issued, i.revoked, i.form = i.issued+1, false, r.PostForm.Encode()
		must(fmt.Fprintf(out, `{"access_token":"access-%d","refresh_token":"refresh-%[1]d","token_type":"bearer","expires_in":%d}`, i.issued, i.life))
	}
}

func (w world) withOAuth(rule api.EgressRule, secret string, c api.Credential) *guest {
	c.Type, c.ClientID, c.TokenURL, c.SecretID = api.CredentialOAuth2, "agent", "https://"+issuerHost+"/token", w.SetSecret("oauth", secret, time.Time{})
	rule.Credential = &c
	w.Allow(rule)
	return w.NewSession()
}

func TestOAuthTokensAreGotAndRenewed(t *testing.T) {
	each(t, map[string]func(world){
		"one token serves a host's sessions, at once": func(w world) {
			i := w.newIssuer()
			guests := []*guest{w.withOAuth(pay, clientSecret, api.Credential{Scopes: []string{"a", "b"}, TokenParams: map[string]string{"audience": "pay"}}), w.NewSession()}
			w.equal("reads", together(12, func(n int) reply { return get(guests[n%2], charges, "Authorization", "Bearer mine") }), "map[200:12]")
			w.expect(post(guests[0], order), genuine)
			w.equal("tokens", i.count(), 1)
			w.equal("form", i.form, "audience=pay&grant_type=client_credentials&scope=a+b")
			w.expect(get(guests[0], "https://"+issuerHost+"/token"), denied)
		},
		"one that runs out is renewed unseen": func(w world) {
			i := w.newIssuer()
			i.life = 1
			g := w.withOAuth(pay, clientSecret, api.Credential{})
			w.expect(get(g, charges), genuine)
			i.with(func() { i.life = 3600 })
			g = g.Restore(g.Checkpoint())
			eventually(w.t, "there is a new token", func() bool { return get(g, charges).String() == genuine && i.count() == 2 })
			w.expect(post(g, order), genuine)
		},
		"after a 401, which leaves a write void": func(w world) {
			i := w.newIssuer()
			g := w.withOAuth(pay, clientSecret, api.Credential{})
			w.expect(get(g, charges), genuine)
			for _, try := range []func() reply{func() reply { return get(g, charges) }, func() reply { return post(g, order) }} {
				i.with(func() { i.revoked = true })
				w.expect(try(), "401")
				w.expect(try(), genuine)
			}
			w.effects(1)
			w.equal("tokens", i.count(), 3)
		},
		"after a rotation of the secret": func(w world) {
			i := w.newIssuer()
			g := w.withOAuth(pay, clientSecret, api.Credential{})
			w.expect(get(g, charges), genuine)
			i.with(func() { i.clientSecret = "client-secret-2" })
			w.SetSecret("oauth", "client-secret-2", time.Time{})
			w.expect(post(g, order), genuine)
			w.equal("tokens", i.count(), 2)
		},
		"for a resend": func(w world) {
			i := w.newIssuer()
			i.api = func(out http.ResponseWriter, r *http.Request) {
				i.api = w.Upstream.Act
				out.WriteHeader(http.StatusBadGateway)
			}
			rule := api.EgressRule{Host: payHost, UpstreamIdempotency: &api.UpstreamIdempotency{Header: "Idempotency-Key", Window: "1h"}}
			g := w.withOAuth(rule, clientSecret, api.Credential{})
			w.expect(post(g, order), inDoubt)
			i.with(func() { i.revoked = true })
			w.expect(post(g, order), inDoubt)
			w.expect(post(g, order), replayed)
			w.effects(1)
		},
		"in the middle of an MCP call": func(w world) {
			i := w.newIssuer()
			i.api = func(out http.ResponseWriter, r *http.Request) {
				i.revoked = r.Method == http.MethodPost
				w.answerOnResumption(out, r)
			}
			g := w.withOAuth(mcpRule, clientSecret, api.Credential{})
			w.equal("result", strings.Contains(w.expect(callTool(g, resumableMCP, `"arguments":{}`), genuine).body, `"result"`), true)
			w.equal("requests", w.resumptions(), "POST ;GET 1;")
			w.equal("tokens", i.count(), 2)
		},
		"an echo is removed, wherever it is": func(w world) {
			w.newIssuer().api = func(out http.ResponseWriter, r *http.Request) {
				echo := r.Header.Get("Authorization")
				out.Header().Set("Echo", echo)
				out.WriteHeader(http.StatusEarlyHints)
				out.Header().Set("Trailer", "Last")
				must(io.WriteString(out, echo))
				out.Header().Set("Last", echo)
			}
			g := w.withOAuth(pay, clientSecret, api.Credential{})
			w.equal("answer", w.expect(post(g, order), genuine).body, "Bearer ********")
			conn := must(g.Dial(w.t.Context(), "tcp", payHost+":443"))
			config := g.TLS.Clone()
			config.ServerName = payHost
			secure := tls.Client(conn, config)
			defer secure.Close()
			must(io.WriteString(secure, "GET / HTTP/1.1\r\nHost: "+payHost+"\r\nConnection: close\r\n\r\n"))
			raw := string(must(io.ReadAll(secure)))
			w.equal("echoes in "+raw, fmt.Sprint(strings.Count(raw, "Bearer ********"), strings.Count(raw, "access-")), "4 0")
		},
	})
}

func TestWithNoTokenNothingIsSent(t *testing.T) {
	refused := func(w world, g *guest, reason string) {
		w.t.Helper()
		for _, r := range []reply{post(g, order), get(g, charges)} {
			message := w.expect(r, noCredential).refusal().Message
			w.equal("message "+message, strings.Contains(message, reason) && !strings.Contains(message, "secret-"), true)
		}
		w.equal("actions and effects", len(w.Actions())+len(w.Upstream.Effects()), 0)
	}
	each(t, map[string]func(world){
		"a wrong secret, until it is put right": func(w world) {
			w.newIssuer()
			g := w.withOAuth(pay, "client-secret-0", api.Credential{})
			refused(w, g, "answered 401 invalid_client")
			w.SetSecret("oauth", clientSecret, time.Time{})
			w.expect(get(g, charges), genuine)
		},
		"an endpoint that redirects": func(w world) {
			w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
				if r.Host != issuerHost {
					w.Upstream.Count(r)
				}
				http.Redirect(out, r, "https://other.example.com/", http.StatusTemporaryRedirect)
			})
			refused(w, w.withOAuth(pay, clientSecret, api.Credential{}), "answered 307")
		},
		"an endpoint at a private address": func(w world) {
			w.Upstream.Name(issuerHost, netip.MustParseAddr("127.0.0.1"))
			refused(w, w.withOAuth(pay, clientSecret, api.Credential{}), "--allow-private-egress")
			w.equal("dialled", len(w.Upstream.Dialed()), 0)
		},
		"a token that would break its header": func(w world) {
			w.Upstream.Handle(func(out http.ResponseWriter, _ *http.Request) {
				out.Header().Set("Content-Type", "application/json")
				must(io.WriteString(out, `{"access_token":"a\r\nX-More: b"}`))
			})
			refused(w, w.withOAuth(pay, clientSecret, api.Credential{}), "that a header can carry")
		},
		"a key that is not one": func(w world) {
			refused(w, w.withGitHubApp(clientSecret), "private key")
		},
		"a replay needs none": func(w world) {
			i := w.newIssuer()
			g := w.withOAuth(pay, clientSecret, api.Credential{})
			before := g.Checkpoint()
			w.expect(post(g, order), genuine)
			i.with(func() { i.clientSecret = "another" })
			g.Port.Close()
			g = g.Supplant(w.StartHost(api.NewID("hst")), before)
			w.expect(post(g, order), replayed)
			w.expect(post(g, order), noCredential)
		},
		"nor does a drill's write": func(w world) {
			w.withOAuth(pay, clientSecret, api.Credential{})
			defer w.Host.Gateway.SetStandIn(w.PolicyID, func(context.Context, gateway.StandInRequest) (func() *api.Response, func()) {
				return func() *api.Response { return &api.Response{Status: http.StatusCreated} }, func() {}
			})()
			must(w.Catalog.Policies.Update(w.t.Context(), w.Project, w.PolicyID, func(p *catalog.Policy) error {
				p.ForDrill = true
				return nil
			}))
			g := w.NewSession()
			w.expect(post(g, order), "201")
			w.SetSecret("oauth", clientSecret, time.Now().Add(-time.Hour))
			w.expect(post(g, order), noCredential)
			w.equal("dialled", len(w.Upstream.Dialed()), 0)
		},
	})
}
