package console

import (
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// promotedPage is how many writes one page of a dry run shows.
const promotedPage = 20

type promoteData struct {
	Session *api.Session
	Plan    *api.Promotion
	listed[proposalView]
	// Only has the IDs of the plan's writes, with spaces between them.
	Only  string
	Force bool
	// Tried is true if there seems to be a promotion to give up.
	Tried bool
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
	var ids []string
	for _, p := range data.Plan.Proposals {
		ids = append(ids, p.ID)
	}
	data.Only = strings.Join(ids, " ")
	data.Tried, err = v.triedPromotion(s)
	if err != nil {
		return err
	}
	return v.show(page{Name: "promote", Section: "lineage", Title: "Promote " + s.Name, Data: data})
}

// triedPromotion goes by the latest events, since only events tell of a promotion that has begun.
// If those do not reach back far enough, a write that has been tried is the sign, though an approval leaves it too.
func (v *visit) triedPromotion(s *api.Session) (bool, error) {
	latest, err := v.api.LatestEvents(v.ctx, false, "")
	if err != nil {
		return false, err
	}
	for _, e := range latest.Items {
		if e.ObjectID == s.ID && (strings.HasPrefix(e.Type, "promotion.") || e.Type == "session.created") {
			return e.Type == "promotion.started", nil
		}
	}
	first, err := v.api.ProposalPage(v.ctx, s.ID, "")
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(first.Items, func(p api.Proposal) bool { return p.Staged && p.ActionID != "" }), nil
}

func (v *visit) promote() error {
	// A list that is nil would allow any write.
	only := append([]string{}, strings.Fields(v.field("only"))...)
	done, err := v.api.Promote(v.ctx, api.PromotionCreate{SessionID: v.r.PathValue("session"), Force: v.field("force") != "", Only: only})
	if err != nil {
		return err
	}
	return v.goTo(home+"lineages/"+done.SessionID, "promoted")
}

func (v *visit) abandon() error {
	return v.goBack("abandoned", v.api.AbandonPromotion(v.ctx, v.r.PathValue("session")))
}
