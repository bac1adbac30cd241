package ledger

import (
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/lookup"
)

type listing struct {
	SessionID string          `json:"session_id"`
	LedgerID  string          `json:"ledger_id"`
	State     api.ActionState `json:"state"`
	Actions   []api.Action    `json:"actions"`
}

// NewActionsSource returns the cairn_actions data source.
func NewActionsSource() datasource.DataSource {
	return lookup.New(lookup.Source[listing]{
		Name:        "actions",
		Description: "Lists the writes to the outside world that the project's ledgers have recorded, without their headers or bodies.",
		Attributes: lookup.Attributes{
			"session_id": lookup.Filter("Selects the actions of this session's whole family."),
			"ledger_id":  lookup.Filter("Selects the actions in this ledger."),
			"state": lookup.Choice("Selects those in one state: `sending`, `done`, `void` (it had no effect) or `in_doubt`.",
				api.ActionSending, api.ActionDone, api.ActionVoid, api.ActionInDoubt),
			"actions": lookup.List("The matches, oldest first.", lookup.Attributes{
				"id":           lookup.Text("Its ID, as `cairn ledger` takes it."),
				"state":        lookup.Text("`sending`, `done`, `void` or `in_doubt`."),
				"detail":       lookup.Text("Why it is void or in doubt."),
				"method":       lookup.Text("The request's method."),
				"origin":       lookup.Text("The service that it was for."),
				"path":         lookup.Text("The request's path."),
				"operation":    lookup.Text("What the path does not say, such as the name of an MCP tool."),
				"key":          lookup.Text("Its declared key, if its route has one."),
				"lane":         lookup.Text("The lane in which it can hold later writes."),
				"status":       lookup.Number("The service's status, or null if it gave none."),
				"session_id":   lookup.Text("The session that made it."),
				"execution_id": lookup.Text("The execution that made it."),
				"family_id":    lookup.Text("That session's family."),
				"ledger_id":    lookup.Text("The ledger that holds it."),
				"created_at":   lookup.Text("When it was recorded, in RFC 3339 form."),
				"finished_at":  lookup.Text("When it ended, or null."),
			}),
		},
		Read: func(ctx context.Context, c *client.Client, l listing) (_ []any, err error) {
			l.Actions, err = c.Actions(ctx, api.ActionFilter{Session: l.SessionID, Ledger: l.LedgerID, State: l.State})
			slices.SortStableFunc(l.Actions, func(a, b api.Action) int { return a.CreatedAt.Compare(b.CreatedAt) })
			return []any{&l}, err
		},
	})
}
