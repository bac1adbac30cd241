package continuation

import (
	"net/http"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func keyedByInvoice(r *api.EgressRule) {
	r.Routes = []api.Route{{Method: "POST", Path: "/v1/charges", Key: []string{"body.invoice"}}}
}

func TestDeclaredKeyStopsAFinishedToolRunningAgain(t *testing.T) {
	w := newWorld(t)
	w.allow(keyedByInvoice)
	s := w.session()
	w.expect(s, pay(order, order, reworded, "'{}'"), sent(1), replayed(1), "422 key_conflict", "400 key_missing")
	w.expect(w.session(), pay(order), replayed(1))
	w.had(1)

	w.cairn("", "ledger", "release", w.awaitAction(api.ActionDone))
	w.expect(s, pay(order), sent(2))
}

func TestTighterPolicyOutlastsARollback(t *testing.T) {
	w := newWorld(t)
	s := w.session()
	before := w.checkpoint(s)
	w.allow(func(r *api.EgressRule) { r.Routes = []api.Route{{Path: "/v1/charges", TreatAs: api.TreatAsDeny}} })
	w.restore(s, before)
	w.expect(s, pay(order), denied)

	// The checkpoint's own policy allows the request again, but is no longer the session's.
	w.allow(func(r *api.EgressRule) { r.Routes = nil })
	testhost.Must(w.h.Client.Sessions.Update(t.Context(), s.ID, api.SessionUpdate{PolicyID: w.h.Policy(t, nil)}))(t)
	w.restore(s, before)
	w.expect(s, pay(order), denied)
	w.expect(w.h.Fork(t, before), pay(order), denied)
	w.had(0)
}

func TestRevokedPermissionHidesEvenAReplayUntilItIsGranted(t *testing.T) {
	w := newWorld(t)
	s := w.session()
	before := w.checkpoint(s)
	w.expect(s, pay(order), sent(1))
	w.revoke()
	w.restore(s, before)
	w.expect(s, pay(order), denied)
	w.grant()
	w.expect(s, pay(order), replayed(1))
	w.had(1)
}

func TestRestoredAgentUsesTheRotatedCredential(t *testing.T) {
	w := newWorld(t)
	id := w.useSecret("the-old-key", "")
	w.handle(func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer the-new-key" {
			http.Error(out, "unknown key", http.StatusUnauthorized)
			return
		}
		w.charge(out, r)
	})
	s := w.session()
	before := w.checkpoint(s)
	w.expect(s, pay(order), "401 unknown key")

	testhost.Must(w.h.Client.Secrets.Update(t.Context(), id, api.SecretUpdate{ExpiresAt: new(time.Now())}))(t)
	w.restore(s, before)
	w.expect(s, pay(order), "503 credential_unavailable")
	testhost.Must(w.h.Client.Secrets.Update(t.Context(), id, api.SecretUpdate{Value: new("the-new-key"), ExpiresAt: new(time.Time)}))(t)
	w.expect(s, pay(order), sent(1))
	w.had(1)
}
