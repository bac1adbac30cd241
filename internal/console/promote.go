package console

import (
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// promotedPage is how many writes one page of a dry run shows.
const promotedPage = 20

type promoteData struct {
	Session *api.Session
	Plan    *api.Promotion
	listed[proposalView]
	// Last is the ID of the plan's last write.
	Last  string
	Force bool
}

// promotePage is a dry run.
func (v *visit) promotePage() error {
	s, err := v.theSession()
	if err != nil {
		return err
	}
	data := promoteData{Session: s, Force: v.query("force") != ""}
	data.Plan, err = v.api.Promote(v.ctx, api.PromotionCreate{SessionID: s.ID, DryRun: true, Force: data.Force})
	if err != nil {
		return err
	}
	shown, next := pageOf(data.Plan.Proposals, v.query("cursor"), promotedPage)
	data.Items, data.Next = v.viewProposals(shown), next
	if n := len(data.Plan.Proposals); n > 0 {
		data.Last = data.Plan.Proposals[n-1].ID
	}
	return v.show(page{Name: "promote", Section: "lineage", Title: "Promote " + s.Name, Data: data})
}

func (v *visit) promote() error {
	create := api.PromotionCreate{SessionID: v.r.PathValue("session"), DryRun: true, Force: v.field("force") != ""}
	plan, err := v.api.Promote(v.ctx, create)
	if err != nil {
		return err
	}
	// A form that is sent twice finds some sent already. Only a write after the last that was shown is new.
	last := slices.IndexFunc(plan.Proposals, func(p api.Proposal) bool { return p.ID == v.field("last") })
	if last != len(plan.Proposals)-1 {
		return api.Errorf(api.CodeWrongState, "the session has staged more writes since you looked, so nothing was sent: go back, and look again")
	}
	create.DryRun = false
	if _, err := v.api.Promote(v.ctx, create); err != nil {
		return err
	}
	return v.goTo(home+"lineages/"+plan.SessionID, "promoted")
}

func (v *visit) abandon() error {
	return v.goBack("abandoned", v.api.AbandonPromotion(v.ctx, v.r.PathValue("session")))
}
