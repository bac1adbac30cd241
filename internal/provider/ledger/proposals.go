package ledger

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/lookup"
)

type proposalListing struct {
	SessionID string            `json:"session_id"`
	State     api.ProposalState `json:"state"`
	Proposals []api.Proposal    `json:"proposals"`
}

// NewProposalsSource returns the cairn_proposals data source.
func NewProposalsSource() datasource.DataSource {
	return lookup.New(lookup.Source[proposalListing]{
		Name:        "proposals",
		Description: "Lists the writes that were staged or wait for approval, without their headers or bodies.",
		Attributes: lookup.Attributes{
			"session_id": lookup.Filter("Selects the proposals of this session."),
			"state":      lookup.Choice("Selects those in one state: `pending`, `sent`, `rejected`, `withdrawn` or `expired`.", api.ProposalStates...),
			"proposals": lookup.List("The matches, oldest first.", lookup.Attributes{
				"id":          lookup.Text("Its ID, as `cairn proposal` takes it."),
				"state":       lookup.Text("`pending`, `sent`, `rejected`, `withdrawn` or `expired`."),
				"session_id":  lookup.Text("The session that it belongs to."),
				"original_id": lookup.Text("The same in each fork's copy of one proposal."),
				"staged":      lookup.Flag("Whether its guest got a provisional answer, and did not have to wait."),
				"method":      lookup.Text("The request's method."),
				"origin":      lookup.Text("The service that it is for."),
				"path":        lookup.Text("The request's path."),
				"operation":   lookup.Text("What the path does not say, such as the name of an MCP tool."),
				"fingerprint": lookup.Text("The same for writes that match."),
				"action_id":   lookup.Text("The latest attempt to send it, or null."),
				"decided_by":  lookup.Text("Who decided it, or null."),
				"reason":      lookup.Text("Why it was rejected or withdrawn, or null."),
				"created_at":  lookup.Text("When it was made, in RFC 3339 form."),
				"expires_at":  lookup.Text("When it expires, if it is still pending."),
			}),
		},
		Read: func(ctx context.Context, c *client.Client, l proposalListing) (_ []any, err error) {
			l.Proposals, err = c.Proposals(ctx, api.ProposalFilter{Session: l.SessionID, State: l.State})
			return []any{&l}, err
		},
	})
}
