package console

import (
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
	return v.show(page{Name: "promote", Section: "lineage", Title: "Promote " + s.Name, Data: data})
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
