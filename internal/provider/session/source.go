package session

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/lookup"
)

func facts() lookup.Attributes {
	return lookup.Named(lookup.Attributes{
		"state":             lookup.Text("`running`, `idle`, `suspended`, `crashed` or `expired`, or for a moment `starting` or `suspending`."),
		"health":            lookup.Text("`ok`, `crashed` or `expired`."),
		"desired_state":     lookup.Text("`active` or `suspended`."),
		"execution_id":      lookup.Text("Its latest execution. Each resume and each rollback starts a new one."),
		"template_id":       lookup.Text("The template that it, or a fork's source, started from."),
		"checkpoint_id":     lookup.Text("For a fork, the checkpoint that it started from."),
		"policy_id":         lookup.Text("The policy in force, whether named or inherited, or null for no egress."),
		"ledger_id":         lookup.Text("The ledger that records its actions."),
		"ledger_mode":       lookup.Text("For a fork, `shared` or `independent`."),
		"writes":            lookup.Text("`direct` or `staged`. A session that has been promoted is `direct`."),
		"family_id":         lookup.Text("The family whose actions it answers for."),
		"guest_metadata":    lookup.Map("What its guest finds in `/run/cairn/identity.json`."),
		"idle_timeout":      lookup.Text("How long it can be idle before it pauses, or null."),
		"ttl":               lookup.Text("How long after its creation it expires, or null."),
		"checkpoint_every":  lookup.Text("How often it takes a recovery point, or null."),
		"recovery":          lookup.Text("`manual` or `automatic`."),
		"recovery_point_at": lookup.Text("When its newest recovery point was taken, in RFC 3339, or null."),
	})
}

// NewSource returns the cairn_session data source.
func NewSource() datasource.DataSource {
	return lookup.New(lookup.Source[lookup.Ref]{
		Name:        "session",
		Description: "Reads a session or a fork as it is now, without waking it.",
		Attributes:  lookup.ByRef(facts()),
		Read: func(ctx context.Context, c *client.Client, ref lookup.Ref) ([]any, error) {
			session, err := c.Sessions.Get(ctx, ref.String())
			return []any{session}, err
		},
	})
}

type listing struct {
	Labels   map[string]string `json:"labels"`
	Sessions []api.Session     `json:"sessions"`
}

// NewListSource returns the cairn_sessions data source.
func NewListSource() datasource.DataSource {
	return lookup.New(lookup.Source[listing]{
		Name:        "sessions",
		Description: "Lists the project's sessions and forks, without waking any.",
		Attributes:  lookup.Attributes{"labels": lookup.LabelFilter(), "sessions": lookup.List("The matches, in order of name.", facts())},
		Read: func(ctx context.Context, c *client.Client, l listing) ([]any, error) {
			all, err := c.Sessions.Find(ctx, client.Filter{Labels: l.Labels})
			// A hostd of 0.1.0 ignores the filter.
			l.Sessions = slices.DeleteFunc(all, func(s api.Session) bool { return !lookup.HasLabels(s.Meta, l.Labels) })
			slices.SortFunc(l.Sessions, func(a, b api.Session) int { return strings.Compare(a.Name, b.Name) })
			return []any{&l}, err
		},
	})
}
