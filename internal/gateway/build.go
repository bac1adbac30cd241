package gateway

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// BuildSession returns what stands for a template's build in an Attachment that
// has Build set, and in CommandEnv. Its egress log goes by the template's ID.
func BuildSession(t *catalog.Template) *catalog.Session {
	return &catalog.Session{Session: api.Session{Meta: t.Meta, FamilyID: t.ID, PolicyID: t.BuildPolicyID}}
}

// latestSession reads the record that says whether the execution is still the
// session's, and under which policy. A build has none, and keeps its policy.
func (p *Port) latestSession(ctx context.Context) (*catalog.Session, error) {
	if p.net.Build {
		return &p.session, nil
	}
	return p.g.cfg.Catalog.Sessions.Get(ctx, p.session.Project, p.session.ID)
}

// noLedger refuses what a build cannot have recorded. Sending it regardless
// would repeat it each time that a failed build is run again.
func noLedger() *api.Refusal {
	return refuse(api.RefusedDenied, "A template's build has no ledger, so this request was not sent: if it changes nothing, give its rule a preset or a route that treats it as a read; if it is safe to repeat, use the mode unrecorded.")
}
