package testhost

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// agentScript pays invoices 0, 1, 2 and so on, and tries each until it has an answer.
// Meanwhile it says which execution it is, past the ledger.
const agentScript = `
while :; do
	wget -qO- --post-data x "http://note.test/$(grep -o 'exe_[a-z0-9]*' /run/cairn/identity.json)"
	sleep 0.5
done >/dev/null 2>&1 &
n=0
until [ -e /dev/shm/stop ]; do
	if answer=$(wget -qO- --post-data x http://pay.test/$n 2>/dev/null); then
		echo "$answer" >> /dev/shm/told
		n=$((n + 1))
	fi
	sleep 0.5
done
touch /dev/shm/stopped`

// An Agent is an automatic session that pays without a break, and the service that it
// pays, which honours idempotency keys.
type Agent struct {
	Session *api.Session

	t  testing.TB
	mu sync.Mutex
	// answers is by idempotency key, and paid has the invoice of each.
	answers map[string]string
	paid    []string
	// senders has an entry for each time that another execution spoke.
	senders []string
	// withhold has the next payment go unanswered, and is cleared when that arrives.
	withhold bool
}

// StartAgent starts one on this host, from a template with BusyBox.
func (h *Host) StartAgent(t testing.TB, template *api.Template, every api.Duration) *Agent {
	a := &Agent{t: t, answers: map[string]string{}}
	service := httptest.NewServer(http.HandlerFunc(a.serve))
	t.Cleanup(service.Close)
	to := service.Listener.Addr().String()
	a.Session = h.Session(t, api.SessionCreate{
		TemplateID: template.ID, HostID: Must(h.Client.Info(t.Context()))(t).HostID,
		Protection: api.Protection{CheckpointEvery: every, Recovery: api.RecoveryAutomatic},
		PolicyID: h.Policy(t, map[string]api.EgressRule{
			"pay":  {Host: "pay.test", ConnectTo: to, UpstreamIdempotency: &api.UpstreamIdempotency{Header: "Idempotency-Key", Window: "24h"}},
			"note": {Host: "note.test", ConnectTo: to, Mode: api.ModeUnrecorded},
		}),
	})
	Must(h.Client.StartCommand(t.Context(), a.Session.ID, api.CommandCreate{Command: []string{"sh", "-c", agentScript}, Detach: true}))(t)
	a.AwaitPayments(h)
	return a
}

func (a *Agent) serve(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // or the sender's leaving goes unnoticed
	what, key, withheld := strings.TrimPrefix(r.URL.Path, "/"), r.Header.Get("Idempotency-Key"), false
	a.mu.Lock()
	if r.Host == "note.test" {
		if api.IsID(what) { // a restore may have been rewriting the file
			a.senders = slices.Compact(append(a.senders, what))
		}
	} else if _, repeated := a.answers[key]; !repeated {
		a.answers[key], a.paid = "paid "+what, append(a.paid, "paid "+what)
		withheld, a.withhold = a.withhold, false
	}
	answer := a.answers[key]
	a.mu.Unlock()
	if withheld {
		select {
		case <-r.Context().Done():
		case <-a.t.Context().Done():
		}
		panic(http.ErrAbortHandler)
	}
	fmt.Fprint(w, answer)
}

// Payments returns how many the service has taken.
func (a *Agent) Payments() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.paid)
}

// await shows the session, and the ledger's doubts, if it gives up.
func (a *Agent) await(via *Host, what string, check func() bool) {
	a.t.Helper()
	done := false
	defer func() {
		if !done {
			doubts, _ := via.Client.Actions(a.t.Context(), api.ActionFilter{State: api.ActionInDoubt})
			shown, _ := json.Marshal([]any{a.Session, doubts})
			a.t.Logf("the session, and the doubts: %s", shown)
		}
	}()
	Eventually(a.t, what, func() bool {
		a.Session = Must(via.Client.Sessions.Get(a.t.Context(), a.Session.ID))(a.t)
		a.mu.Lock()
		defer a.mu.Unlock()
		return check()
	})
	done = true
}

// AwaitPayments returns once the session's present execution has spoken, and made a new payment.
func (a *Agent) AwaitPayments(via *Host) {
	a.t.Helper()
	before := -1
	a.await(via, "the agent carries on", func() bool {
		if before < 0 {
			before = len(a.paid)
		}
		return len(a.paid) > before && slices.Contains(a.senders, a.Session.ExecutionID)
	})
}

// AwaitPoint returns once there is a recovery point from after the call.
func (a *Agent) AwaitPoint(via *Host) {
	a.t.Helper()
	now := time.Now()
	a.await(via, "there is a new recovery point", func() bool { return a.Session.RecoveryPointAt.After(now) })
}

// Outlive calls fault while a payment is in flight, and returns once the agent has carried on in another
// execution. running has the session at first, and via answers after the fault.
func (a *Agent) Outlive(running, via *Host, fault func()) {
	a.t.Helper()
	a.AwaitPoint(running)
	a.mu.Lock()
	a.withhold = true
	a.mu.Unlock()
	a.await(running, "a payment is in flight", func() bool { return !a.withhold })
	old, struck := a.Session, time.Now()
	fault()
	a.await(via, "the session runs again", func() bool { return a.Session.State == api.SessionRunning && a.Session.Epoch > old.Epoch })
	r := a.Session.LastRecovery
	if r == nil || r.From != api.FromCheckpoint || r.HostID != old.HostID {
		a.t.Fatalf("its recovery is %+v", r)
	}
	from := r.NoticedAt.Add(-time.Duration(r.LostMillis) * time.Millisecond)
	if from.Before(old.RecoveryPointAt) {
		a.t.Errorf("it went back to %s, and had a point at %s", from, old.RecoveryPointAt)
	}
	a.AwaitPayments(via)
	a.t.Logf("it ran %.1f s after the fault, of which the restore took %d ms, and paid after %.1f s; it lost %.1f s of work, with a point every %s",
		r.RecoveredAt.Sub(struck).Seconds(), a.Session.RestoreMillis, time.Since(struck).Seconds(), max(0, struck.Sub(from).Seconds()), old.CheckpointEvery)
}

// Audit stops the agent. It checks that each payment was made once, that the agent was
// told of each, and that no execution spoke after a later one had.
func (a *Agent) Audit(via *Host) {
	a.t.Helper()
	told := via.Sh(a.t, a.Session, "touch /dev/shm/stop; until [ -e /dev/shm/stopped ]; do sleep 0.1; done; cat /dev/shm/told")
	a.mu.Lock()
	defer a.mu.Unlock()
	for n, paid := range a.paid {
		if paid != fmt.Sprint("paid ", n) {
			a.t.Fatalf("the payments are %q", a.paid)
		}
	}
	if paid := strings.Join(a.paid, "\n"); told != paid {
		a.t.Errorf("the agent was told %q, and made %q", told, paid)
	}
	if len(slices.Compact(slices.Sorted(slices.Values(a.senders)))) != len(a.senders) {
		a.t.Errorf("executions spoke by turns: %q", a.senders)
	}
	a.t.Logf("%d payments, by %d executions", len(a.paid), len(a.senders))
}
