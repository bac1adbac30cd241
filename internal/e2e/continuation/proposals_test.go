package continuation

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// cairnFails runs the CLI, which must fail, and returns what it printed.
func (w *world) cairnFails(args ...string) string {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), testhost.Bin("cairn"), args...)
	cmd.Env = append(os.Environ(), "CAIRN_ENDPOINT="+w.h.Endpoint)
	out, err := cmd.CombinedOutput()
	if err == nil {
		w.t.Fatalf("cairn %q succeeded:\n%s", args, out)
	}
	return string(out)
}

func (w *world) proposals(s *api.Session, state api.ProposalState) []api.Proposal {
	return testhost.Must(w.h.Client.Proposals(w.t.Context(), api.ProposalFilter{Session: s.ID, State: state}))(w.t)
}

func (w *world) latest(ref string) *api.Session {
	return testhost.Must(w.h.Client.Sessions.Get(w.t.Context(), ref))(w.t)
}

func TestOfThreeStagedForksOneIsPromotedThoughHostdIsKilled(t *testing.T) {
	t.Parallel()
	h := testhost.Start(t)
	w, mail := worldOn(t, h, payHost), newUpstream(t, smtpHost)
	mail.rule.Protocol, mail.rule.ConnectTo = api.ProtocolSMTP, mail.serveMail("password")
	mail.rule.Credential = &api.Credential{SecretID: w.secret("password"), Username: mailUser}
	w.setEgress(map[string]api.EgressRule{"service": w.rule, "mail": mail.rule})
	source := w.session()
	w.cairn("", "fork", w.checkpoint(source).ID, "--name", "try", "--count", "3", "--writes", "staged", "--on-destroy", "purge")
	forks := []*api.Session{w.latest("try-1"), w.latest("try-2"), w.latest("try-3")}
	for _, s := range forks {
		t.Cleanup(func() { _ = h.Client.Sessions.Purge(context.Background(), s.ID) }) // the host's check for leaks reports a failure
		w.mentions(h.Sh(t, s, pay(`"$(hostname)$(printf '\033')"`)+" && agent mail "+smtpHost+`:587 "From $(hostname)"`), "202 ", api.HeaderProposal)
	}
	winner := forks[1]
	shown := w.cairn("", "promote", winner.Name, "--dry-run")
	w.mentions(shown, "POST "+charges, `try-2\x1b`, "From try-2")
	w.lacks(shown, "\x1b", "try-1")
	w.had(0)
	mail.had(0)

	// Nothing leads round staging.
	staged := w.checkpoint(winner)
	w.mentions(w.cairnFails("session", "update", winner.Name, "--writes", "direct"), "cairn promote")
	w.mentions(w.cairnFails("restore", source.ID, staged.ID), "writes directly")
	child := h.Session(t, api.SessionCreate{CheckpointID: staged.ID, DesiredState: api.DesiredSuspended})
	w.same("a fork of it", fmt.Sprint(child.Writes, " ", len(w.proposals(child, api.ProposalPending))), "staged 2")

	h.Env = []string{failpoint.Env + "=" + ledger.PointDelivered}
	h.Restart(t)
	h.Env = nil
	ctx, cancel := context.WithCancel(t.Context())
	go func() { _, _ = h.Client.Promote(ctx, api.PromotionCreate{SessionID: winner.ID}) }()
	<-h.Exited()
	cancel()
	h.Restart(t)
	w.mentions(w.cairnFails("promote", "try-1"), "--abandon")
	w.mentions(w.cairn("", "promote", winner.Name), "now writes directly", "rejected 4")
	w.had(1)
	mail.had(1)
	w.expect(winner, pay(order), sent(2))

	// A guest that waits for approval pauses, and the approval wakes it.
	w.allow(func(r *api.EgressRule) { r.Routes = []api.Route{{Path: "/", TreatAs: api.TreatAsApprove}} })
	h.Sh(t, winner, "(until "+pay(another)+" | grep ^200 > /paid; do sleep 1; done) > /dev/null 2>&1 &")
	testhost.Eventually(t, "the write waits", func() bool { return len(w.proposals(winner, api.ProposalPending)) == 1 })
	w.cairn("", "session", "update", winner.Name, "--idle-timeout", "1s")
	testhost.Eventually(t, "the session pauses", func() bool { return w.latest(winner.ID).State == api.SessionIdle })
	w.cairn("", "session", "update", winner.Name, "--idle-timeout", "")
	w.mentions(w.cairn("", "proposal", "approve", w.proposals(winner, api.ProposalPending)[0].ID), "answered 200")
	w.same("its state", string(w.latest(winner.ID).State), string(api.SessionRunning))
	w.expect(winner, "until [ -s /paid ]; do sleep 0.1; done; cat /paid", replayed(3))
	w.had(3)
}
