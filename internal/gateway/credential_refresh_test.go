package gateway_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/token"
)

func TestARefreshTokenIsNeverSpentTwice(t *testing.T) {
	const both = `{"refresh_token":"refresh-0","client_secret":"` + clientSecret + `"}`
	refreshing := api.Credential{GrantType: api.GrantRefreshToken}
	onNewHost := func(w world) *guest { return w.Start(w.StartHost(api.NewID("hst")), api.NewID("fam"), nil).Open() }
	renew := func(w world, i *tokenIssuer, g *guest) {
		w.t.Helper()
		i.with(func() { i.revoked = true })
		w.expect(get(g, charges), "401")
		w.expect(get(g, charges), genuine)
	}
	each(t, map[string]func(world){
		"by hosts that start together, or later": func(w world) {
			i := w.newIssuer()
			guests := []*guest{w.withOAuth(pay, both, refreshing), onNewHost(w), onNewHost(w)}
			w.equal("reads", together(6, func(n int) reply { return get(guests[n%3], charges) }), "map[200:6]")
			w.equal("exchanges", i.count(), 1)
			renew(w, i, guests[0])
			w.expect(get(guests[1], charges), "401")
			w.expect(get(guests[1], charges), genuine)
			renew(w, i, onNewHost(w))
			w.equal("exchanges", i.count(), 3)

			stored := must(w.Catalog.Etcd.Get(w.t.Context(), "/cairn/values/renewals/", clientv3.WithPrefix())).Kvs
			w.equal("records", len(stored) > 0, true)
			for _, kv := range stored {
				var record struct{ Sealed []byte }
				check(catalog.Decode(kv.Key, kv.Value, &record))
				w.equal("in the clear", strings.Contains(fmt.Sprintf("%s %s", kv.Key, record.Sealed), "refresh-"), false)
			}
		},
		"by a copy of its secret, or after the client's secret changes": func(w world) {
			i := w.newIssuer()
			i.clientSecret = ""
			w.expect(get(w.withOAuth(pay, "refresh-0", refreshing), charges), genuine)
			i.with(func() { i.clientSecret = clientSecret })
			c := refreshing
			c.Type, c.ClientID, c.TokenURL, c.SecretID = api.CredentialOAuth2, "agent", "https://"+issuerHost+"/token", w.SetSecret("copy", both, time.Time{})
			w.Allow(api.EgressRule{Host: payHost, Credential: &c})
			w.expect(get(w.NewSession(), charges), genuine)
			w.equal("exchanges", i.count(), 2)
		},
		"nor once while its successor could not be kept": func(w world) {
			i := w.newIssuer()
			g := w.withOAuth(pay, both, refreshing)
			w.Host.Etcd.Down.Store(true)
			w.expect(get(g, charges), noCredential)
			w.equal("exchanges", i.count(), 0)
			w.Host.Etcd.Down.Store(false)
			eventually(w.t, "there is a token", func() bool { return get(g, charges).status == http.StatusOK })
		},
		"its successor is kept though etcd falters": func(w world) {
			i := w.newIssuer()
			g := w.withOAuth(pay, both, refreshing)
			var saves atomic.Int64
			w.Host.Etcd.Disturb(func(keys []string) gatewaytest.Fault {
				if !slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(key, "/renewals/") }) {
					return gatewaytest.Healthy
				}
				n := saves.Add(1)
				if n == 1 {
					return gatewaytest.Refused
				}
				return gatewaytest.Healthy
			})
			w.expect(get(g, charges), genuine)
			w.equal("saves", saves.Load(), int64(2))
			renew(w, i, onNewHost(w))
		},
		"by a host that outlasted its lock": func(w world) {
			i := w.newIssuer()
			g := w.withOAuth(pay, both, refreshing)
			saving, released := make(chan string, 1), make(chan struct{})
			release := sync.OnceFunc(func() { close(released) })
			defer release()
			var first sync.Once
			w.Host.Etcd.Disturb(func(keys []string) gatewaytest.Fault {
				if strings.Contains(keys[0], "/renewals/") {
					first.Do(func() { saving <- keys[0] })
					<-released
				}
				return gatewaytest.Healthy
			})
			slow := later(func() reply { return get(g, charges) })
			eventually(w.t, "the host is saving", func() bool { return len(saving) > 0 })
			must(w.Catalog.Etcd.Delete(w.t.Context(), strings.Replace(<-saving, "/renewals/", "/renewal-locks/", 1)))
			// Some services take the last refresh token again, for a short while.
			i.with(func() { i.issued = 0 })
			other := onNewHost(w)
			w.expect(get(other, charges), genuine)
			renew(w, i, other)
			release()
			<-slow
			renew(w, i, onNewHost(w))
		},
		"its successor is kept while a secret has it, and for a month after its last use": func(w world) {
			i := w.newIssuer()
			w.expect(get(w.withOAuth(pay, both, refreshing), charges), genuine)
			keptAfter := func(days int) (kept int) {
				check(token.Sweep(w.t.Context(), w.Catalog, w.Key, time.Now().AddDate(0, 0, days)))
				for _, kv := range must(w.Catalog.Etcd.Get(w.t.Context(), "/cairn/values/renewals/", clientv3.WithPrefix())).Kvs {
					var record struct{ Project string }
					check(catalog.Decode(kv.Key, kv.Value, &record))
					if record.Project == w.Project {
						kept++
					}
				}
				return kept
			}
			w.equal("with a secret", keptAfter(365), 1)
			w.SetSecret("oauth", "a mistake", time.Time{})
			w.equal("with none, but lately used", keptAfter(29), 1)
			w.SetSecret("oauth", both, time.Time{})
			renew(w, i, onNewHost(w))
			w.SetSecret("oauth", "another grant", time.Time{})
			w.equal("with none", keptAfter(31), 0)
		},
	})
}
