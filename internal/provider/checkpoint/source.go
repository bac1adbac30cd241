package checkpoint

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/lookup"
)

func facts() lookup.Attributes {
	return lookup.Named(lookup.Pooled(lookup.Attributes{
		"integrity":           lookup.Text("`ok`, `deleted` (in the trash), `missing`, `corrupt` or `incompatible`."),
		"integrity_cause":     lookup.Text("Why `integrity` is not `ok`, and otherwise empty."),
		"scrubbed_at":         lookup.Text("When the background scrub last hashed its data, or null if it has not yet."),
		"digest":              lookup.Text("The digest of the snapshot."),
		"captured_from":       lookup.Text("The ID of the session that was captured, which may be gone."),
		"template_id":         lookup.Text("The template that the session started from."),
		"ledger_id":           lookup.Text("The ledger that records the session's actions."),
		"vmm":                 lookup.Text("The VMM that took it, and that a restore needs."),
		"memory_mib":          lookup.Number("The guest's memory, in MiB."),
		"deletion_protection": lookup.Flag("Whether hostd refuses to delete it."),
	}))
}

func verifyArgument() schema.Attribute {
	return lookup.Choice("`quick`, the default, checks that everything is present and reports what the last background scrub found. `full` hashes every byte.",
		api.VerifyQuick, api.VerifyFull)
}

type query struct {
	lookup.Ref
	Verify api.VerifyMode `json:"verify"`
}

// NewSource returns the cairn_checkpoint data source.
func NewSource() datasource.DataSource {
	return lookup.New(lookup.Source[query]{
		Name: "checkpoint",
		Description: "Verifies a checkpoint, and says how far the world has moved on since. Damage is a result, not an error. " +
			"A checkpoint in the trash is found only by its ID. Reading wakes no session, but pauses a running source for a moment.",
		Attributes: lookup.With(lookup.ByRef(facts()), lookup.Attributes{
			"verify":               verifyArgument(),
			"actions_since":        lookup.Number("How many of its family's actions a guest restored from it would not know of."),
			"source_changed_bytes": lookup.Number("How much of its source's memory and disk has changed since. It is null if the source is gone, or if damage prevents the comparison."),
		}),
		Read: find,
	})
}

func find(ctx context.Context, c *client.Client, q query) ([]any, error) {
	checkpoint, err := c.Checkpoints.Get(ctx, q.String())
	if err != nil {
		return nil, err
	}
	found, err := c.Verify(ctx, checkpoint.ID, cmp.Or(q.Verify, api.VerifyQuick))
	if err != nil {
		return nil, err
	}
	drift, err := c.Drift(ctx, checkpoint.ID)
	if err != nil {
		return nil, err
	}
	return []any{checkpoint, describe(found), drift, &lookup.Pool{Warm: &checkpoint.Warm, WarmReady: &checkpoint.WarmReady}, &struct {
		ActionsSince *int `json:"actions_since"` // so that none is 0, not null
	}{&drift.ActionsSince}}, nil
}

type verified struct {
	api.Checkpoint
	finding
	// These are as in lookup.Pool.
	Warm      *int `json:"warm"`
	WarmReady *int `json:"warm_ready"`
}

type listing struct {
	SessionID   string            `json:"session_id"`
	Labels      map[string]string `json:"labels"`
	Verify      api.VerifyMode    `json:"verify"`
	Checkpoints []verified        `json:"checkpoints"`
}

// NewListSource returns the cairn_checkpoints data source.
func NewListSource() datasource.DataSource {
	return lookup.New(lookup.Source[listing]{
		Name:        "checkpoints",
		Description: "Lists and verifies the project's checkpoints, leaving out the trash. It touches no session.",
		Attributes: lookup.Attributes{
			"session_id":  lookup.Filter("Selects those captured from this session or fork."),
			"labels":      lookup.LabelFilter(),
			"verify":      verifyArgument(),
			"checkpoints": lookup.List("The matches, oldest first.", facts()),
		},
		Read: list,
	})
}

func list(ctx context.Context, c *client.Client, l listing) ([]any, error) {
	all, err := c.Checkpoints.Find(ctx, client.Filter{Session: l.SessionID, Labels: l.Labels})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(all, func(a, b api.Checkpoint) int { return a.CreatedAt.Compare(b.CreatedAt) })
	for _, checkpoint := range all {
		if !lookup.HasLabels(checkpoint.Meta, l.Labels) {
			continue // a hostd of 0.1.0 ignores the filter
		}
		found, err := c.Verify(ctx, checkpoint.ID, cmp.Or(l.Verify, api.VerifyQuick))
		switch {
		case api.HasCode(err, api.CodeNotFound): // purged since it was listed
		case err != nil:
			return nil, err
		case found.Integrity != api.IntegrityDeleted:
			l.Checkpoints = append(l.Checkpoints, verified{checkpoint, *describe(found), &checkpoint.Warm, &checkpoint.WarmReady})
		}
	}
	return []any{&l}, nil
}
