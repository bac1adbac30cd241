package gateway_test

import (
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestAnSSEEndpointOnAnotherHostHasItsOwnRule(t *testing.T) {
	elsewhere := func(w world, presets ...string) *sseServer {
		s := newSSEServer(w)
		s.origin = "http://other.example.com"
		w.Allow(api.EgressRule{Host: payHost, Presets: []string{"mcp"}}, api.EgressRule{Host: "other.example.com", Presets: presets})
		return s
	}
	each(t, map[string]func(world){
		"with the preset, a result is replayed": func(w world) {
			s, g := elsewhere(w, "mcp"), w.NewSession()
			before, c := g.Checkpoint(), s.connect(g)
			w.expect(c.post(sendCall(1)), "202")
			s.say(1, result(1, "one"))
			c.next()
			c = s.connect(g.Restore(before))
			w.expect(c.post(sendCall(2)), "202")
			w.equal("replay", c.next(), result(2, "one"))
		},
		"without it, a repeat is held and not promised a result": func(w world) {
			s, g := elsewhere(w), w.NewSession()
			before := g.Checkpoint()
			w.expect(s.connect(g).post(sendCall(1)), "202")
			w.expect(s.connect(g.Restore(before)).post(sendCall(1)), held)
			w.effects(1)
		},
	})
}

func TestAnSSEStreamHidesASecretThatIsNewerThanItself(t *testing.T) {
	const secret = "sk_live_9876543210"
	echoed := func(message string) func(world) {
		return func(w world) {
			s := newSSEServer(w)
			rule := api.EgressRule{Host: payHost, Presets: []string{"mcp"}, Credential: &api.Credential{
				SecretID: w.SetSecret("key", "sk_live_0123456789", time.Time{}), Header: "Authorization", AllowPlaintext: true,
			}}
			w.Allow(rule)
			c := s.connect(w.NewSession())
			w.SetSecret("key", secret, time.Time{})
			eventually(w.t, "the new secret is sent", func() bool {
				w.expect(postTo(c.g, plainCharges, `{"jsonrpc":"2.0","method":"notifications/initialized"}`), "202")
				sent := w.Upstream.Effects()
				return sent[len(sent)-1].Header.Get("Authorization") == secret
			})
			calls := len(w.Upstream.Effects())
			w.expect(c.post(message), "202")
			s.say(calls+1, result(1, secret))
			w.equal("result", c.next(), result(1, strings.Repeat("*", len(secret))))
		}
	}
	each(t, map[string]func(world){
		"in a write's result": echoed(sendCall(1)),
		"in a read's result":  echoed(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`),
	})
}
