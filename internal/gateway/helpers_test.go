package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

const (
	payHost  = "pay.example.com"
	charges  = "https://" + payHost + "/v1/charges"
	order    = `{"invoice":"A-1","amount":100}`
	reworded = `{"invoice":"A-1","amount":100,"note":"again"}`
)

var (
	pay      = api.EgressRule{Host: payHost}
	keyedPay = api.EgressRule{Host: payHost, Routes: []api.Route{{Method: "POST", Path: "/v1/charges", Key: []string{"body.invoice"}}}}

	eventually = gatewaytest.Eventually
	check      = gatewaytest.Check
)

func must[T any](value T, err error) T { return gatewaytest.Must(value, err) }

type guest = gatewaytest.Guest

type world struct {
	*gatewaytest.World
	t *testing.T
}

// each runs cases side by side on one etcd, each in a project that allows pay.
func each(t *testing.T, cases map[string]func(w world)) {
	t.Parallel()
	cluster := gatewaytest.NewCluster(t)
	var running sync.WaitGroup
	// The cases mostly wait, so more can run at once than there are cores.
	slots := make(chan struct{}, 8)
	for name, run := range api.Sorted(cases) {
		running.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			t.Run(name, func(t *testing.T) {
				w := world{cluster.NewWorld(t), t}
				w.Allow(pay)
				run(w)
			})
		})
	}
	running.Wait()
}

type reply struct {
	err    error
	status int
	header http.Header
	body   string
}

// String sums up a reply: "200", "200 replayed", "428 unseen_actions" or "reset".
func (r reply) String() string {
	switch {
	case r.err != nil:
		return "reset"
	case r.header.Get("Idempotent-Replayed") == "true":
		return fmt.Sprint(r.status, " replayed")
	}
	return strings.TrimSpace(fmt.Sprint(r.status, " ", r.header.Get("Cairn-Refusal")))
}

func (r reply) refusal() *api.Refusal {
	var body api.RefusalBody
	check(json.Unmarshal([]byte(r.body), &body))
	return body.Error
}

const (
	genuine  = "200"
	replayed = "200 replayed"
	held     = "428 unseen_actions"
	inDoubt  = "502 in_doubt"
	denied   = "403 egress_denied"
)

func request(ctx context.Context, g *guest, method, url, body string, headers ...string) reply {
	req := must(http.NewRequestWithContext(ctx, method, url, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
		if headers[i] == "Host" {
			req.Host = headers[i+1]
		}
	}
	resp, err := g.Client.Do(req)
	if err != nil {
		return reply{err: err}
	}
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	return reply{err: err, status: resp.StatusCode, header: resp.Header, body: string(text)}
}

func post(g *guest, body string, headers ...string) reply {
	return postTo(g, charges, body, headers...)
}

func postTo(g *guest, url, body string, headers ...string) reply {
	return request(context.Background(), g, http.MethodPost, url, body, headers...)
}

func get(g *guest, url string, headers ...string) reply {
	return request(context.Background(), g, http.MethodGet, url, "", headers...)
}

func later(send func() reply) <-chan reply {
	result := make(chan reply, 1)
	go func() { result <- send() }()
	return result
}

// together sends n requests at once, and counts each kind of reply.
func together(n int, send func(i int) reply) string {
	var pending []<-chan reply
	for i := range n {
		pending = append(pending, later(func() reply { return send(i) }))
	}
	counts := map[string]int{}
	for _, result := range pending {
		counts[(<-result).String()]++
	}
	return fmt.Sprint(counts)
}

func (w world) expect(got reply, want string) reply {
	w.t.Helper()
	if got.String() != want {
		w.t.Fatalf("got %s, want %s (body %.400q, error %v)", got, want, got.body, got.err)
	}
	return got
}

func (w world) equal(what string, got, want any) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s: got %.600v, want %.600v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func (w world) effects(want int) {
	w.t.Helper()
	w.equal("effects upstream", len(w.Upstream.Effects()), want)
}

func (w world) awaitEffects(want int) {
	w.t.Helper()
	eventually(w.t, "upstream has acted", func() bool { return len(w.Upstream.Effects()) >= want })
}

// awaitState waits until the latest action is in a state.
func (w world) awaitState(want api.ActionState) (latest api.Action) {
	w.t.Helper()
	eventually(w.t, "the action is "+string(want), func() bool {
		for _, latest = range w.Actions() {
		}
		return latest.State == want
	})
	return latest
}

// stall makes upstream act at once, but answer only after release.
func (w world) stall() (release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	w.t.Cleanup(release)
	w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
		n := w.Upstream.Count(r)
		<-released
		_, _ = fmt.Fprintf(out, `{"effect":%d}`, n)
	})
	return release
}

// failOnce makes upstream answer the next request with a status.
func (w world) failOnce(status int, acts bool) {
	w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
		w.Upstream.Handle(w.Upstream.Act)
		if acts {
			w.Upstream.Count(r)
		}
		http.Error(out, "upstream's own words", status)
	})
}

func (w world) resolve(id string, how api.ActionResolve) api.Action {
	return must(w.Operator().Resolve(w.t.Context(), w.Project, id, "operator", how))
}

func (w world) waive(g *guest, which api.WaiverCreate) []api.Action {
	return must(w.Operator().Waive(w.t.Context(), g.Session, "operator", which))
}

// restart gives a guest that keeps running a new run of its host.
func (w world) restart(g *guest) *guest {
	w.Host = w.StartHost(g.Host.ID)
	return w.Attach(w.Host, g.Session).Open()
}

// hooks has, for each host, what to do at a failpoint.
var hooks sync.Map

func TestMain(m *testing.M) {
	defer failpoint.Set(func(ctx context.Context, name string) {
		if counts, ok := ctx.Value(tallyKey{}).(*tally); ok {
			counts.add(name, 1)
		}
		if hook, ok := hooks.Load(gatewaytest.HostOf(ctx)); ok {
			hook.(func(string))(name)
		}
	})()
	m.Run()
}

// at calls act the first time that the world's host reaches a failpoint.
func (w world) at(point string, act func()) {
	once := sync.OnceFunc(act)
	hooks.Store(w.Host, func(name string) {
		if name == point {
			once()
		}
	})
}
