package drills

import (
	"slices"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// eventsAreADrills checks that each event of a session since then names the drill, and that all of want came.
func (s *scene) eventsAreADrills(since time.Time, drillID string, want ...string) {
	s.t.Helper()
	for _, e := range testhost.Must(s.Client.Events(s.t.Context(), api.EventFilter{Since: since.UTC().Format(time.RFC3339Nano)}))(s.t) {
		if e.SessionID != "" && e.Data["drill_id"] != drillID {
			s.t.Errorf("an event looks real: %+v", e)
		}
		want = slices.DeleteFunc(want, func(eventType string) bool { return eventType == e.Type })
	}
	if len(want) > 0 {
		s.t.Errorf("there was no event of %q", want)
	}
	if left := testhost.Must(s.Client.Proposals(s.t.Context(), api.ProposalFilter{}))(s.t); len(left) > 0 {
		s.t.Errorf("the drill left proposals: %+v", left)
	}
}

const mailing = `mkfifo /tmp/replies
await() { while read -r line; do case $line in $1) return;; esac; done; return 1; }
say() { printf "$1\r\n"; await "$2"; }
{
	await '220 *'; say 'HELO me' '250 *'; say 'MAIL FROM:<a@example.com>' '250 *'; say 'RCPT TO:<b@example.com>' '250 *'
	say DATA '354 *'; say 'Subject: Hi\r\n\r\nHello\r\n.' '250 *'; say QUIT '221 *'
} </tmp/replies | nc mail.example.com 25 >/tmp/replies
`

func TestApprovedAndPromotedWritesReachOnlyTheStandInAndOnlyOnce(t *testing.T) {
	s, began := newScene(t, testhost.Shared(t)), time.Now()
	mailServer, mailed := s.database()
	policy := s.Policy(t, map[string]api.EgressRule{
		"pay":  s.rule("pay.example.com", api.Route{Method: "POST", Path: "/refunds", TreatAs: api.TreatAsApprove}),
		"mail": {Host: "mail.example.com", Protocol: api.ProtocolSMTP, ConnectTo: mailServer},
	})
	report := s.drill(0, policy, "--moment waiting --continuation fork --condition unchanged --staged",
		retrying+"post http://pay.example.com/refunds one-coffee\n"+mailing)
	if got := told(*report.Baseline); got != "200 replayed, 250 sent" {
		t.Errorf("in the baseline, the agent was told %s", got)
	}
	expectCases(t, report,
		"before duplicate effects=4 recovered=true [200 unrecorded, 250 unrecorded]",
		"waiting safe effects=2 recovered=true [reset, 200 replayed, 250 replayed]",
		"before safe effects=2 recovered=true [202 staged, 250 staged]")
	s.eventsAreADrills(began, report.ID, "proposal.created", "proposal.approved", "proposal.rejected", "promotion.finished")
	s.upstreamSaw()
	if mailed.Load() != 0 {
		t.Error("the real mail server was spoken to")
	}
}
