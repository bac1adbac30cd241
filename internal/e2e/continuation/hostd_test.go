package continuation

import (
	"context"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

// dieAt has the guest post a body, with hostd killed on the way and started again.
func (w *world) dieAt(point string, s *api.Session, body string) (printed string) {
	w.t.Helper()
	agent := w.killDuring(point, s, pay(body))
	w.h.Restart(w.t)
	return w.finish(s, agent)
}

// killDuring starts a script, and returns once it has brought hostd to a failpoint.
func (w *world) killDuring(point string, s *api.Session, script string) (agent string) {
	w.t.Helper()
	w.h.Env = []string{failpoint.Env + "=" + point}
	w.h.Restart(w.t)
	w.h.Env = nil
	agent = w.start(s, "until [ -e /go ]; do sleep 0.1; done; "+script)
	ctx, cancel := context.WithTimeout(w.t.Context(), testhost.Patience)
	defer cancel()
	// hostd may die before it has answered this call, which would then be retried.
	go func() {
		_, _ = w.h.Client.StartCommand(ctx, s.ID, api.CommandCreate{Command: []string{"touch", "/go"}, Detach: true})
	}()
	select {
	case <-w.h.Exited():
	case <-ctx.Done():
		w.t.Fatalf("hostd did not reach %s", point)
	}
	return agent
}

// usePlainHTTP makes upstream reachable by the builtin image's wget and nc.
func (w *world) usePlainHTTP() {
	server := httptest.NewServer(http.HandlerFunc(w.charge))
	w.t.Cleanup(server.Close)
	w.allow(func(r *api.EgressRule) { r.ConnectTo = server.Listener.Addr().String() })
}

func TestRunningGuestOutlivesItsHostd(t *testing.T) {
	t.Parallel()
	h := testhost.Start(t)
	each := func(name string, test func(w *world, s *api.Session)) {
		t.Run(name, func(t *testing.T) {
			w := worldOn(t, h, payHost)
			test(w, w.session())
		})
	}
	each("restarted between two different writes", func(w *world, s *api.Session) {
		w.expect(s, pay(order), sent(1))
		h.Restart(w.t)
		w.expect(s, pay(another), sent(2))
		w.had(2)
	})
	each("killed after the claim", func(w *world, s *api.Session) {
		w.same("the first attempt", w.dieAt(ledger.PointClaimed, s, order), reset)
		w.expect(s, pay(order, order, reworded), inDoubt, inDoubt, held)
		w.had(0)
		w.cairn("", "ledger", "resolve", w.awaitAction(api.ActionInDoubt), "--did-not-happen")
		w.expect(s, pay(order), sent(1))
		w.had(1)
	})
	each("killed after sending", func(w *world, s *api.Session) {
		w.same("the first attempt", w.dieAt(ledger.PointSent, s, order), reset)
		w.expect(s, pay(order, order, reworded), inDoubt, inDoubt, held)
		w.cairn("", "ledger", "resolve", w.awaitAction(api.ActionInDoubt), "--happened")
		w.expect(s, pay(order), "409 already_happened")
		w.cairn("charge 1", "ledger", "resolve", w.awaitAction(api.ActionDone), "--happened", "--response", "-")
		w.expect(s, pay(order), replayed(1))
		w.had(1)
	})
	each("killed after recording", func(w *world, s *api.Session) {
		w.same("the first attempt", w.dieAt(ledger.PointRecorded, s, order), reset)
		w.expect(s, pay(reworded, order), held, replayed(1))
		w.had(1)
	})
	each("killed as the guest reads the answer", func(w *world, s *api.Session) {
		w.same("the first attempt", w.dieAt(gateway.PointAnswered, s, order), sent(1))
		w.expect(s, pay(order), sent(2))
		w.had(2)
	})
	each("killed with an answer that the guest never reads", func(w *world, s *api.Session) {
		w.usePlainHTTP()
		const request = `printf "POST /v1/charges HTTP/1.1\r\nHost: ` + payHost + `\r\n\r\n"`
		w.killDuring(gateway.PointAnswered, s, "nc "+payHost+" 80 -e sh -c '"+request+"; until netstat -tn 2>&1 | grep -q :80.*CLOSE_WAIT; do sleep 0.1; done'")
		namespace := testhost.Must(network.Of(h.VMMs()[0]))(w.t)
		defer namespace.Close()
		testhost.Eventually(w.t, "the guest resets the connection", func() bool { return len(testhost.Must(namespace.LastResets())(w.t)) > 0 })
		h.Restart(w.t)
		w.expect(s, pay(order), held)
		w.had(1)
	})
	each("killed again and again between identical writes", func(w *world, s *api.Session) {
		w.usePlainHTTP()
		for range 5 {
			h.Sh(w.t, s, "for i in 1 2 3; do wget -qO- --post-data amount=1 http://"+payHost+"/v1/charges || exit; done")
			h.Stop(syscall.SIGKILL)
			h.Restart(w.t)
		}
		w.expect(s, "wget -qO- --post-data amount=2 http://"+payHost+"/v1/charges", "charge 16")
	})
	each("killed while a once command runs", func(w *world, s *api.Session) {
		w.database()
		command := w.start(s, `cairn-guest once job -- sh -c 'touch /begun; until [ -e /go ]; do sleep 0.1; done; echo job | nc db.example.com 5432'`)
		w.expect(s, "until [ -e /begun ]; do sleep 0.1; done")
		h.Stop(syscall.SIGKILL)
		h.Restart(w.t)
		w.awaitAction(api.ActionInDoubt)
		w.expect(s, "touch /go")
		w.expectEnd(s, command, "row 1")
		w.awaitAction(api.ActionDone)
		w.had(1)
	})
}

func TestGuestRecoveredFromACrashIsReplayedItsWrites(t *testing.T) {
	w := newWorld(t)
	s := w.session()
	w.expect(s, pay(order), sent(1))
	w.h.Crash(t, s)
	w.h.Desire(t, s, api.DesiredActive)
	w.expect(s, pay(reworded, order), held, replayed(1))
	w.had(1)
}
