package gatewaytest

import (
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// StartStaged starts a staged fork of a checkpoint. Those with the same checkpointID are siblings.
func (w *World) StartStaged(h *Host, familyID, checkpointID string, from catalog.Marks) *Guest {
	s := Must(w.Catalog.Sessions.Create(w.T.Context(), &catalog.Session{
		Meta: w.Catalog.Sessions.NewMeta(w.Project, api.Naming{}), PolicyID: w.PolicyID, LedgerID: w.LedgerID,
		FamilyID: familyID, CheckpointID: checkpointID, ExecutionID: api.NewID("exe"), Epoch: 1, Writes: api.WritesStaged,
	}, catalog.Request{}))
	Check(w.Operator().Begin(w.T.Context(), s, from))
	return w.Attach(h, s).Open()
}

// NewStaged starts a staged session, in a family of its own, on the world's host.
func (w *World) NewStaged() *Guest { return w.StartStaged(w.Host, api.NewID("fam"), "", nil) }

// Proposals returns all of the session's, in order.
func (g *Guest) Proposals() (all []api.Proposal) {
	for operator, cursor := g.w.Operator(), ""; ; {
		page := Must(operator.Proposals(g.w.T.Context(), g.w.Project, ledger.ProposalFilter{Session: g.Session}, cursor))
		all, cursor = append(all, page.Items...), page.NextCursor
		if cursor == "" {
			return all
		}
	}
}

// Promote promotes the session through a host, which need not be its own.
func (g *Guest) Promote(through *Host) (api.Promotion, error) {
	return through.Gateway.Promote(g.w.T.Context(), g.w.Project, api.PromotionCreate{SessionID: g.Session.ID})
}
