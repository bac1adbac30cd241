package commands

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestAHoldIsShownExplainedAndLifted(t *testing.T) {
	bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/flaky" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(w, "sent")
	}))
	defer bank.Close()
	c := newTerminal(t)
	policy := func(on string) *string {
		return c.Policy(t, map[string]api.EgressRule{"bank": {Host: "bank.example.com", ConnectTo: bank.Listener.Addr().String(), OnDivergence: on}})
	}
	strict := policy(api.DivergenceOperator)
	session := c.session("payer", strict)
	post := func(path, want string) {
		t.Helper()
		if got, _ := c.Try(t, session, "wget -q -O - --post-data x http://bank.example.com"+path); !strings.Contains(got, want) {
			t.Fatalf("POST %s: got %q, want %q", path, got, want)
		}
	}
	// The host is shared, so check may have findings about others.
	shown := func(want bool) {
		t.Helper()
		for _, line := range []string{"check", "session show payer", "session list", "tree"} {
			for _, flag := range []string{"--json=false", "--json"} {
				out, hint, _ := c.run("", append(strings.Fields(line), flag)...)
				if strings.Contains(out+hint, "cairn ledger holds payer") != want {
					t.Errorf("cairn %s %s: want the hold shown: %t\n%s", line, flag, want, out)
				}
			}
		}
	}
	marks := func() (marks []string) {
		for _, action := range asJSON[[]map[string]any](c, "ledger list --session payer") {
			marks = append(marks, fmt.Sprint(action["mark"]))
		}
		return marks
	}

	post("/first", "sent")
	c.expect(0, "checkpoint create payer --name unpaid")
	post("/pay", "sent")
	post("/flaky", "502")
	actions := testhost.Must(c.Client.Actions(t.Context(), api.ActionFilter{Session: "payer"}))(t)
	paid, doubt := actions[1].ID, actions[2].ID
	c.expect(0, "restore payer unpaid")
	shown(false)
	post("/other", "428")
	shown(true)
	c.expect(0, "session list", "running (held)")
	c.expect(0, "ledger list --session payer", "SESSION", "MARK", "payer", "missed")
	if out := c.expect(0, "ledger holds payer", paid, doubt, "ledger waive", "ledger resolve"); strings.Contains(out, actions[0].ID) {
		t.Errorf("an action that was seen is said to hold:\n%s", out)
	}

	c.expect(0, "session update payer --policy "+*policy(api.DivergenceAllow))
	shown(false)
	c.expect(0, "ledger holds payer", "Nothing holds")
	c.expect(0, "session update payer --policy "+*strict)

	c.expect(0, "restore payer unpaid --waive --discard", "Restored", doubt, "cairn ledger resolve")
	post("/other", "428")
	c.expect(2, "ledger waive --all --session payer", doubt, "cairn ledger resolve")
	if got := fmt.Sprint(marks()); got != "[seen waived missed]" {
		t.Errorf("the marks are %s", got)
	}
	c.expect(0, "session suspend payer")
	shown(true)

	c.expect(0, "ledger resolve --happened "+doubt[:len(doubt)-3], doubt)
	c.expect(1, "ledger resolve --did-not-happen "+doubt, "--correct")
	c.expect(0, "ledger resolve --did-not-happen --correct "+doubt, "now void")
	shown(false)
	c.expect(0, "ledger holds payer", "Nothing holds")
	c.expect(0, "ledger waive --all --session payer", "Nothing holds")
}
