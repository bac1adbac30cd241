package gateway_test

import (
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	queued        = "202"
	awaiting      = "428 awaiting_approval"
	cannotPropose = "403 cannot_propose"
)

// approving has every write to pay wait for approval.
func approving(wait api.Duration) api.EgressRule {
	return api.EgressRule{Host: payHost, ApprovalWait: wait, Routes: []api.Route{{Path: "/", TreatAs: api.TreatAsApprove}}}
}

func (w world) stage(g *guest, bodies ...string) *guest {
	w.t.Helper()
	for _, body := range bodies {
		w.expect(post(g, body), queued)
	}
	return g
}

// siblings returns staged forks of one checkpoint, each with the one write that is given for it, and then a second.
func (w world) siblings(names ...string) (forks []*guest) {
	family, checkpoint := api.NewID("fam"), api.NewID("ckp")
	for _, name := range names {
		forks = append(forks, w.stage(w.StartStaged(w.Host, family, checkpoint, nil), name+"1", name+"2"))
	}
	return forks
}

// arrived checks the bodies of all that upstream has had, in order.
func (w world) arrived(want string) {
	w.t.Helper()
	var bodies []string
	for _, effect := range w.Upstream.Effects() {
		bodies = append(bodies, effect.Body)
	}
	w.equal("what upstream has had", strings.Join(bodies, " "), want)
}

func (w world) proposalStates(g *guest, want string) {
	w.t.Helper()
	var states []string
	for _, p := range g.Proposals() {
		states = append(states, string(p.State))
	}
	w.equal("the proposals", strings.Join(states, " "), want)
}

func (w world) approve(p api.Proposal) (api.Proposal, error) {
	return w.Host.Gateway.Approve(w.t.Context(), w.Project, p.ID, "")
}

func (w world) reject(p api.Proposal, reason string) {
	must(w.Operator().Reject(w.t.Context(), w.Project, p.ID, api.ProposalReject{Reason: reason}))
}

func (w world) awaitProposal(g *guest) api.Proposal {
	eventually(w.t, "there is a proposal", func() bool { return len(g.Proposals()) > 0 })
	return g.Proposals()[0]
}

// stops checks that an approval or a promotion failed, and said so in some words.
func (w world) stops(want string) func(any, error) {
	return func(_ any, err error) {
		w.t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			w.t.Fatalf("got the error %v, want one with %q", err, want)
		}
	}
}
