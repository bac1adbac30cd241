package commands

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestAnOperatorSettlesHoldsDoubtsAndKeys(t *testing.T) {
	var effects atomic.Int32
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := effects.Add(1)
		if strings.HasPrefix(r.URL.Path, "/flaky") {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, "effect ", n)
	}))
	defer shop.Close()
	c := newTerminal(t)
	session := c.session("shopper", c.Policy(t, map[string]api.EgressRule{"shop": {
		Host: "shop.example.com", ConnectTo: shop.Listener.Addr().String(),
		Routes: []api.Route{{Path: "/orders/{id}", Key: []string{"path.id"}}}, OtherWrites: api.OtherWritesAllow,
	}}))
	post := func(path, want string, wantEffects int32) {
		t.Helper()
		got, _ := c.Try(t, session, "wget -q -O - --post-data x http://shop.example.com"+path)
		if !strings.Contains(got, want) || effects.Load() != wantEffects {
			t.Fatalf("POST %s: got %q and %d effects, want %q and %d", path, got, effects.Load(), want, wantEffects)
		}
	}
	only := func(state string) string {
		t.Helper()
		actions := asJSON[[]api.Action](c, "ledger list --session shopper --state "+state)
		if len(actions) != 1 {
			t.Fatalf("the actions in state %s are %+v, want one", state, actions)
		}
		return actions[0].ID
	}

	c.expect(0, "checkpoint create shopper --name before")
	post("/orders/1", "effect 1", 1)
	order := only("done")
	c.expect(0, "restore shopper before", "1 action not undone", order, "/orders/1")
	post("/other", "428", 1)
	c.expect(0, "ledger waive --all --session shopper", "Waived 1 action", order)
	post("/other", "effect 2", 2)

	post("/orders/1", "effect 1", 2)
	c.expect(0, "ledger release "+order)
	post("/orders/1", "effect 3", 3)

	post("/flaky", "502", 4)
	c.expect(0, "ledger resolve --did-not-happen "+only("in_doubt"), "now void")
	post("/flaky", "502", 5)
	doubt := only("in_doubt")
	if _, stderr, code := c.run("HTTP/2 201\n\nby hand", "ledger", "resolve", doubt, "--happened", "--response", "-", "--reason", "I asked"); code != 0 {
		t.Fatal(stderr)
	}
	post("/flaky", "by hand", 5)
	c.expect(0, "ledger show "+doubt, "I asked")
	c.expect(0, "logs shopper --egress", "shop.example.com", order, "428")
}
