package server

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const (
	approveRoute = "POST /v1/proposals/{id}/approve"
	rejectRoute  = "POST /v1/proposals/{id}/reject"
)

// ProposalRef names a proposal.
type ProposalRef struct {
	ID string `path:"id"`
}

// No route here takes a single-session token, which may be in its guest's hands.
func (s *server) proposalRoutes() {
	type listRequest struct {
		Paged
		api.ProposalFilter
	}
	route(s, "GET /v1/proposals", access.Read, "list-every-proposal", "List every proposal", func(ctx context.Context, who caller, in *listRequest) (api.Page[api.Proposal], error) {
		filter, err := s.proposalFilter(ctx, who.Project, in.ProposalFilter)
		if err != nil {
			return api.Page[api.Proposal]{}, err
		}
		return s.Ledger.Proposals(ctx, who.Project, filter, in.Cursor)
	})
	route(s, "GET /v1/proposals/{id}", access.Read, "get-a-proposal", "Get a proposal", func(ctx context.Context, who caller, in *ProposalRef) (api.Proposal, error) {
		return s.Ledger.Proposal(ctx, who.Project, in.ID)
	})
	route(s, "GET /v1/proposals/{id}/write", access.Write, "get-a-proposals-write", "Get what a proposal would send", func(ctx context.Context, who caller, in *ProposalRef) (api.ProposedWrite, error) {
		return s.Ledger.ProposedWrite(ctx, who.Project, in.ID)
	})
	type approveRequest struct {
		ProposalRef
		Idempotent
	}
	route(s, approveRoute, access.Write, "approve-a-proposal", "Approve a proposal, and send it", func(ctx context.Context, who caller, in *approveRequest) (api.Proposal, error) {
		p, err := s.Gateway.Approve(ctx, who.Project, in.ID, in.Key)
		if err == nil {
			s.rouse(ctx, who.Project, p)
		}
		return p, err
	})
	type rejectRequest struct {
		ProposalRef
		Body api.ProposalReject
	}
	route(s, rejectRoute, access.Write, "reject-a-proposal", "Reject a proposal", func(ctx context.Context, who caller, in *rejectRequest) (api.Proposal, error) {
		p, err := s.Ledger.Reject(ctx, who.Project, in.ID, in.Body)
		if err == nil {
			s.rouse(ctx, who.Project, p)
		}
		return p, err
	})
	type promoteRequest struct {
		Idempotent
		Body api.PromotionCreate
	}
	route(s, "POST /v1/promotions", access.Write, "promote-a-session", "Send a staged session's proposals, and let it write directly", func(ctx context.Context, who caller, in *promoteRequest) (api.Promotion, error) {
		in.Body.Key = in.Key
		return s.Gateway.Promote(ctx, who.Project, in.Body)
	})
	route(s, "DELETE /v1/promotions/{ref}", access.Write, "abandon-a-promotion", "Give up a session's promotion", func(ctx context.Context, who caller, in *Object) (none, error) {
		session, err := s.Catalog.Sessions.Get(ctx, who.Project, in.Ref)
		if err != nil {
			return none{}, err
		}
		return none{}, s.Ledger.AbandonPromotion(ctx, session)
	})
}

func (s *server) proposalFilter(ctx context.Context, project string, given api.ProposalFilter) (filter ledger.ProposalFilter, err error) {
	filter.State, err = given.State, given.Validate()
	switch {
	case err != nil:
	case given.Checkpoint != "":
		filter.Checkpoint, err = s.Catalog.Checkpoints.Get(ctx, project, given.Checkpoint)
	case given.Session != "":
		if filter.Session, err = s.Catalog.Sessions.Get(ctx, project, given.Session); err != nil {
			return filter, err
		}
		// A session that starts at this moment does the same for itself.
		if err = s.Ledger.Arrive(ctx, filter.Session); api.HasCode(err, api.CodeWrongState) {
			err = nil
		}
	}
	return filter, err
}

// rouse lets a guest that waits for a decision hear of it. The decision stands even if it cannot.
func (s *server) rouse(ctx context.Context, project string, p api.Proposal) {
	if p.Staged {
		return
	}
	if err := s.Sessions.Rouse(context.WithoutCancel(ctx), project, p.SessionID); err != nil && !api.HasCode(err, api.CodeNotFound) {
		s.Log.Warn("could not wake a session whose proposal was decided", "session", p.SessionID, "error", err)
	}
}

// proposalHome returns the host that can wake a proposal's session, if that is up. Any host can decide it.
func (s *server) proposalHome(ctx context.Context, project, id string) (hostID string) {
	if p, err := s.Ledger.Proposal(ctx, project, id); err == nil && !p.Staged {
		if hostID, err = s.Sessions.Locate(ctx, project, p.SessionID, false); err != nil {
			return ""
		}
	}
	return hostID
}

var pendingMetric = prometheus.NewDesc("cairn_proposals_pending", "Proposals that wait for a decision.", nil, nil)

// pendingProposals counts them at each scrape, and gives nothing if it cannot.
type pendingProposals struct{ *server }

func (pendingProposals) Describe(out chan<- *prometheus.Desc) { out <- pendingMetric }

func (p pendingProposals) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	count, err := p.Ledger.PendingProposals(ctx)
	if err != nil {
		p.Log.Warn("proposals could not be counted", "error", err)
		return
	}
	out <- prometheus.MustNewConstMetric(pendingMetric, prometheus.GaugeValue, float64(count))
}
