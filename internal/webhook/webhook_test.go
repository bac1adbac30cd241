package webhook_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/egressconfig"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/events"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/upstream"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/webhook"
)

const signingKey = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"

type rig struct {
	webhook.Objects
	t       *testing.T
	secrets egressconfig.Objects
}

func newRig(t *testing.T) rig {
	c, key := catalogtest.New(t)
	return rig{webhook.Objects{Catalog: c, Key: key}, t, egressconfig.Objects{Catalog: c, Key: key}}
}

// send runs the jobs until the test ends.
func (r rig) send(allowed ...netip.Prefix) {
	log := slog.New(slog.DiscardHandler)
	sender := webhook.Sender{Objects: r.Objects, Dialer: &upstream.Dialer{AllowPrivate: allowed}, Pace: webhook.Pace{First: 10 * time.Millisecond, Most: 50 * time.Millisecond}, Log: log}
	var running sync.WaitGroup
	for _, job := range append(events.Log{Catalog: r.Catalog}.Jobs(), sender.Job()) {
		running.Go(func() { job.Repeat(r.t.Context(), log) })
	}
	r.t.Cleanup(running.Wait)
}

var loopback = netip.MustParsePrefix("127.0.0.0/8")

func (r rig) secret(value string) *catalog.Secret {
	return testhost.Must(r.secrets.CreateSecret(r.t.Context(), "p", api.SecretCreate{Value: value}, catalog.Request{}))(r.t)
}

func (r rig) create(url, value string) (*catalog.Webhook, error) {
	return r.Create(r.t.Context(), access.Local("user:ann", "p"), api.WebhookCreate{URL: url, SecretID: r.secret(value).Name}, catalog.Request{})
}

func (r rig) hook(handle http.HandlerFunc) *catalog.Webhook {
	server := httptest.NewServer(handle)
	r.t.Cleanup(server.Close)
	return testhost.Must(r.create(server.URL+"/hunter2", signingKey))(r.t)
}

func (r rig) await(w *catalog.Webhook, what string, done func(*catalog.Webhook) bool) (latest *catalog.Webhook) {
	r.t.Helper()
	testhost.Eventually(r.t, what, func() bool {
		latest = testhost.Must(r.Catalog.Webhooks.Get(context.Background(), "p", w.ID))(r.t)
		return done(latest)
	})
	return latest
}

func (r rig) awaitError(w *catalog.Webhook, words string) {
	r.t.Helper()
	latest := r.await(w, "the error "+words, func(w *catalog.Webhook) bool { return strings.Contains(w.LastError, words) })
	if strings.Contains(latest.LastError, "hunter2") {
		r.t.Errorf("the error has the URL's path or the answer: %s", latest.LastError)
	}
}

func delivered(w *catalog.Webhook) bool { return !w.DeliveredAt.IsZero() && w.LastError == "" }

func TestOnlyAStrongKeyInBase64CanSign(t *testing.T) {
	r := newRig(t)
	for value, fit := range map[string]bool{signingKey: true, "whsec_" + signingKey: true, "hunter2, which is no base64": false, "hunter22": false, "whsec_": false} {
		_, err := r.create("https://hooks.test", value)
		if fit != (err == nil) || err != nil && (strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "openssl rand")) {
			t.Errorf("%q: %v", value, err)
		}
	}
}

func TestAStuckReceiverHoldsUpNoOtherAndRedirectsAreNotFollowed(t *testing.T) {
	r := newRig(t)
	var stuck, followed atomic.Bool
	r.hook(func(http.ResponseWriter, *http.Request) {
		stuck.Store(true)
		<-t.Context().Done()
	})
	r.send(loopback)
	testhost.Eventually(t, "a delivery hangs", stuck.Load)
	moved := r.hook(func(w http.ResponseWriter, req *http.Request) {
		followed.CompareAndSwap(false, req.URL.Path == "/elsewhere")
		http.Redirect(w, req, "/elsewhere", http.StatusTemporaryRedirect)
	})
	r.await(r.hook(func(http.ResponseWriter, *http.Request) {}), "a delivery to another", delivered)
	r.awaitError(moved, "redirects are not followed")
	if followed.Load() {
		t.Error("the redirect was followed")
	}
}

func TestAPrivateAddressIsNotDialled(t *testing.T) {
	r := newRig(t)
	w := r.hook(func(http.ResponseWriter, *http.Request) { t.Error("the receiver was reached") })
	r.send()
	r.awaitError(w, "--allow-private-egress")
}

func TestAnExpiredSecretSignsNothingUntilItIsRenewed(t *testing.T) {
	r := newRig(t)
	var got atomic.Int64
	w := r.hook(func(http.ResponseWriter, *http.Request) { got.Add(1) })
	expire := func(at time.Time) {
		testhost.Must(r.secrets.UpdateSecret(t.Context(), "p", w.SecretID, api.SecretUpdate{ExpiresAt: &at}))(t)
	}
	expire(time.Now())
	r.send(loopback)
	r.awaitError(w, "expired")
	if got.Load() != 0 {
		t.Error("an event was signed with it")
	}
	if err := r.secrets.DeleteSecret(t.Context(), "p", w.SecretID); !api.HasCode(err, api.CodeInUse) {
		t.Errorf("deleting the secret gave %v", err)
	}
	expire(time.Time{})
	r.await(w, "a delivery", delivered)
}

func TestAReceiverIsToldOfEventsThatWereTrimmedAway(t *testing.T) {
	r := newRig(t)
	got := make(chan api.Event, 8)
	w := r.hook(func(_ http.ResponseWriter, req *http.Request) {
		var e api.Event
		body, _ := io.ReadAll(req.Body)
		if err := json.Unmarshal(body, &e); err != nil {
			t.Error(err)
		}
		got <- e
	})
	r.secret("a")
	last, log := r.secret("b"), events.Log{Catalog: r.Catalog}
	if err := log.Order(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := log.Trim(t.Context(), events.Bounds{Backlog: 1}, time.Now()); err != nil {
		t.Fatal(err)
	}
	r.send(loopback)
	r.await(w, "the loss and the rest", func(w *catalog.Webhook) bool { return w.Missed == 2 && w.Passed == 4 })
	if first, second := <-got, <-got; first.Type != "webhook.overrun" || first.Data["missed"] != "2" || second.ObjectID != last.ID {
		t.Errorf("got %v and %v", first, second)
	}
}
