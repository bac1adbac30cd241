package reconcile_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/reconcile"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
)

const (
	secret    = "sk_live_0123456789"
	byInvoice = "/v1/charges?invoice={body.invoice}"
	// With these, an absence counts at the first lookup, or at none.
	atOnce, never api.Duration = "1ns", "1000h"

	inDoubt, replayed, held = "502 in_doubt", "200 replayed", "428 unseen_actions"
)

func must[T any](value T, err error) T { return gatewaytest.Must(value, err) }

// world has a service that fails every charge until it is told otherwise, and whose lookups list those that it made.
// Each has a cluster of its own, since a reconciler serves every project.
type world struct {
	*gatewaytest.World
	t        *testing.T
	secretID string
	// acts says whether a charge is made, and healthy whether it is then answered with a 200.
	acts, healthy atomic.Bool

	mu      sync.Mutex
	lookups []*http.Request
	answer  http.HandlerFunc
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	w := &world{World: gatewaytest.NewCluster(t).NewWorld(t), t: t}
	w.secretID, w.answer = w.SetSecret("pay", secret, time.Time{}), w.list
	w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.note(r)(out, r)
			return
		}
		if w.acts.Load() {
			w.Upstream.Count(r)
		}
		if !w.healthy.Load() {
			out.WriteHeader(http.StatusInternalServerError)
		}
	})
	return w
}

func (w *world) note(r *http.Request) (answer http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.lookups = append(w.lookups, r.Clone(context.Background()))
	return w.answer
}

func (w *world) answerWith(answer http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answer = answer
}

func (w *world) list(out http.ResponseWriter, r *http.Request) {
	var found []string
	for i, effect := range w.Upstream.Effects() {
		if effect.Body == order(r.URL.Query().Get("invoice")) && effect.Header.Get("Stripe-Account") == r.Header.Get("Stripe-Account") {
			found = append(found, fmt.Sprintf(`{"id":"ch_%d"}`, i+1))
		}
	}
	fmt.Fprintf(out, `{"data":[%s]}`, strings.Join(found, ","))
}

func says(status int, body string) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) {
		out.WriteHeader(status)
		fmt.Fprint(out, body)
	}
}

// asked returns the lookups whose targets have some text.
func (w *world) asked(text string) []*http.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.lookups), func(r *http.Request) bool { return !strings.Contains(r.RequestURI, text) })
}

func (w *world) rule(absentAfter api.Duration) api.EgressRule {
	return api.EgressRule{
		Host: "pay.example.com", Credential: &api.Credential{SecretID: w.secretID, Header: "Authorization", Prefix: "Bearer "},
		Routes: []api.Route{{
			Method: "POST", Path: "/v1/charges", Key: []string{"body.invoice"},
			Reconcile: &api.Reconcile{Path: byInvoice, Found: "data.0", AbsentAfter: absentAfter},
		}},
	}
}

// reconcileOn has a host stand for the job.
func (w *world) reconcileOn(h *gatewaytest.Host) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	runner := jobs.Runner{Catalog: w.Catalog, HostID: h.ID, Lease: time.Hour, Log: slog.New(slog.DiscardHandler)}
	var running sync.WaitGroup
	running.Go(func() {
		runner.Run(ctx, h.Gateway.ReconcileJob(reconcile.Pace{First: time.Millisecond, Longest: 20 * time.Millisecond}))
	})
	stop = func() { cancel(); running.Wait() }
	w.t.Cleanup(stop)
	return stop
}

func order(invoice string) string {
	return `{"invoice":` + string(must(json.Marshal(invoice))) + `}`
}

type reply struct {
	header http.Header
	body   string
}

func (r reply) action() string { return r.header.Get(api.HeaderAction) }

// charge posts a body, and checks that the guest gets a status with its refusal's code, or "replayed".
func (w *world) charge(g *gatewaytest.Guest, body, want string, headers ...string) reply {
	w.t.Helper()
	return w.send(g, http.MethodPost, body, want, headers...)
}

func (w *world) send(g *gatewaytest.Guest, method, body, want string, headers ...string) reply {
	w.t.Helper()
	req := must(http.NewRequestWithContext(w.t.Context(), method, "https://pay.example.com/v1/charges", strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := g.Client.Do(req)
	gatewaytest.Check(err)
	defer resp.Body.Close()
	r := reply{header: resp.Header, body: string(must(io.ReadAll(resp.Body)))}
	got := strings.TrimSpace(fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("Cairn-Refusal")))
	if resp.Header.Get("Idempotent-Replayed") != "" {
		got += " replayed"
	}
	if got != want {
		w.t.Fatalf("%.80s: got %s, want %s: %s", body, got, want, r.body)
	}
	return r
}

// doubt returns the ID of a charge that is in doubt.
func (w *world) doubt(g *gatewaytest.Guest, invoice string, headers ...string) string {
	w.t.Helper()
	return w.charge(g, order(invoice), inDoubt, headers...).action()
}

func (w *world) action(id string) api.Action {
	return must(w.Operator().Get(w.t.Context(), w.Project, id))
}

func (w *world) equal(what string, got, want any) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// settles waits until a reconciler has resolved an action, and checks which way.
func (w *world) settles(id string, want api.ActionState) api.Action {
	w.t.Helper()
	gatewaytest.Eventually(w.t, "the doubt is settled", func() bool { return w.action(id).Resolution != nil })
	a := w.action(id)
	w.equal("its state", a.State, want)
	w.equal("who resolved it", a.Resolution.By, api.ByReconciler)
	return a
}

// stays checks that an action is in doubt after further lookups. One begins only when the last has been judged.
func (w *world) stays(id, invoice string) {
	w.t.Helper()
	before := len(w.asked(invoice))
	gatewaytest.Eventually(w.t, "more lookups are made for "+invoice, func() bool {
		return len(w.asked(invoice)) >= before+2 || w.action(id).State != api.ActionInDoubt
	})
	w.equal("the state of "+invoice, w.action(id).State, api.ActionInDoubt)
}
