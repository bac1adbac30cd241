package hosts

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// payForEver makes payments 0, 1, 2 and so on, and tries each until it has an
// answer. They come in threes that the ledger cannot tell apart, since it pays no
// heed to X-Request-Id. So an answer that it forgets is either replayed to the
// next payment, or holds it.
const payForEver = `n=0
until [ -e /stop ]; do
	if answer=$(wget -qO- --header "X-Request-Id: $n" --post-data invoice=$((n / 3)) http://pay.test/charges 2>&1); then
		n=$((n + 1))
	fi
	echo "$answer" >> /answers
	sleep 0.2
done
touch /stopped`

// payer is a session that pays without a break, with the service that it pays.
type payer struct {
	t       *testing.T
	h       *testhost.Host
	session *api.Session
	server  *httptest.Server
	// connections counts those that the service has open.
	connections atomic.Int64
	doubts      int

	mu      sync.Mutex
	effects []string
}

func startPayer(t *testing.T, h *testhost.Host) *payer {
	p := &payer{t: t, h: h}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if r.Method == http.MethodPost {
			p.effects = append(p.effects, "paid "+r.Header.Get("X-Request-Id"))
			fmt.Fprint(w, p.effects[len(p.effects)-1])
		}
	}))
	p.server.Config.SetKeepAlivesEnabled(false)
	p.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		p.connections.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	p.server.Start()
	t.Cleanup(p.server.Close)
	policyID := h.Policy(t, map[string]api.EgressRule{"pay": {Host: "pay.test", ConnectTo: p.server.Listener.Addr().String()}})
	p.session = h.Session(t, api.SessionCreate{TemplateID: h.Small(t).ID, PolicyID: policyID})
	testhost.Must(h.Client.StartCommand(t.Context(), p.session.ID, api.CommandCreate{Command: []string{"sh", "-c", payForEver}, Detach: true}))(t)
	p.carryOn()
	return p
}

func (p *payer) paid() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.effects)
}

func (p *payer) actions(state api.ActionState) []api.Action {
	return testhost.Must(p.h.Client.Actions(p.t.Context(), api.ActionFilter{Session: p.session.ID, State: state}))(p.t)
}

// carryOn settles any doubt that a kill has left, and waits for another payment.
func (p *payer) carryOn() {
	before := len(p.paid())
	testhost.Eventually(p.t, "the payer pays again", func() bool {
		for _, doubt := range p.actions(api.ActionInDoubt) {
			testhost.Must(p.h.Client.ResolveAction(p.t.Context(), doubt.ID, p.investigate()))(p.t)
			p.doubts++
		}
		return len(p.paid()) > before+1
	})
}

// investigate asks the service about the payment that is in doubt.
func (p *payer) investigate() api.ActionResolve {
	// Connections are accepted in order, so whatever a dead hostd sent is ahead of this one.
	testhost.Must(p.server.Client().Get(p.server.URL))(p.t).Body.Close() //nolint:bodyclose // it is closed here
	testhost.Eventually(p.t, "the service is idle", func() bool { return p.connections.Load() == 0 })
	paid := p.paid()
	if len(paid) == len(p.actions(api.ActionDone)) {
		return api.ActionResolve{}
	}
	return api.ActionResolve{Happened: true, Response: &api.Response{Status: http.StatusOK, Body: []byte(paid[len(paid)-1])}}
}

// audit stops the payer, and compares what it was told with what happened.
func (p *payer) audit() {
	var told []string
	holds := 0
	for answer := range strings.SplitSeq(p.h.Sh(p.t, p.session, "touch /stop; until [ -e /stopped ]; do sleep 0.1; done; cat /answers"), "\n") {
		if strings.HasPrefix(answer, "paid ") {
			told = append(told, answer)
		} else if strings.Contains(answer, " 428 ") {
			holds++
		}
	}
	paid := p.paid()
	lost, repeated := 0, len(paid)-len(slices.Compact(slices.Clone(paid)))
	for n, answer := range told {
		if own := fmt.Sprint("paid ", n); answer != own || !slices.Contains(paid, own) {
			lost++
		}
	}
	result := fmt.Sprintf("%d lost, %d repeated, %d held", lost, repeated, holds)
	p.t.Logf("%d payments, of which %d were in doubt at a kill: %s", len(told), p.doubts, result)
	equal(p.t, "payments", result, "0 lost, 0 repeated, 0 held")
	equal(p.t, "effects", len(paid), len(told))
	check(p.t, p.h.Client.Sessions.Purge(p.t.Context(), p.session.ID))
}
