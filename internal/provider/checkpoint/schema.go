package checkpoint

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

type model struct {
	api.CheckpointCreate
	Integrity    api.Integrity `json:"integrity"`
	Cause        string        `json:"integrity_cause"`
	CapturedFrom string        `json:"captured_from"`
}

func attributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"session_id": schema.StringAttribute{
			MarkdownDescription: "The session or fork to capture. It is required only to create the checkpoint: changing it later captures nothing.",
			Optional:            true,
			Computed:            true,
			PlanModifiers:       []planmodifier.String{base.MustBeID(), stringplanmodifier.UseStateForUnknown()},
		},
		"triggers": base.StringMap("Values of your choice, such as the `id` of the `cairn_exec` that prepares the session. A change captures a new checkpoint and destroys this one."),
		"verify":   base.Choice("How each refresh checks it. `quick` checks that everything is present; `full` hashes every byte.", api.VerifyQuick, api.VerifyFull),
		"on_damage": base.Choice("What apply does if `integrity` is not `ok`. `repair` takes it out of the trash, and fails if that is not enough. "+
			"`recapture` replaces it with the session as it is now.", api.OnDamageRepair, api.OnDamageRecapture),
		"on_destroy":          base.Choice("`trash` keeps it for 7 days, in which `cairn checkpoint undelete` brings it back. `purge` does not.", api.OnDestroyTrash, api.OnDestroyPurge),
		"deletion_protection": base.Flag("Makes both Terraform and hostd refuse to delete it."),
		"warm":                base.Warm(),
		"integrity":           base.Fact("`ok`, `deleted` (in the trash), `missing`, `corrupt` or `incompatible`. Anything but `ok` plans a change."),
		"integrity_cause":     base.Fact("Why `integrity` is not `ok`, and otherwise empty."),
		"digest":              base.Fact("The digest of the snapshot."),
		"captured_from":       base.Fact("The ID of the session that was captured."),
		"created_at":          base.Fact("When it was captured, in RFC 3339 form."),
	}
}

func plan(ctx context.Context, p *base.Planning[model]) {
	sessionID := path.Root("session_id")
	if p.Creating() {
		if !p.Configured("session_id") {
			p.Diagnostics.AddAttributeError(sessionID, "No session to capture", "session_id is required to create or replace a checkpoint.")
		}
		return
	}
	p.Set(ctx, path.Root("integrity"), types.StringValue(string(api.IntegrityOK)))
	p.Set(ctx, path.Root("integrity_cause"), types.StringValue(""))
	p.ReplaceIfChanged("triggers")
	recapturing := p.Plan.OnDamage == api.OnDamageRecapture && p.Changed("integrity")
	switch {
	case recapturing && p.Prior.DeletionProtection:
		// A replacement would be refused, and with it the plan that lifts the protection.
		p.Diagnostics.AddAttributeWarning(path.Root("deletion_protection"), "A protected checkpoint is not recaptured",
			fmt.Sprintf("Checkpoint %q has deletion_protection, so apply will try to repair it instead.", p.Prior.Name))
	case recapturing && p.Configured("session_id"):
		p.ReplaceIfChanged("integrity")
	case recapturing:
		p.Diagnostics.AddAttributeWarning(sessionID, "No session to recapture",
			fmt.Sprintf("Checkpoint %q has no session_id, so apply will try to repair it instead.", p.Prior.Name))
	case p.Changed("session_id") && !p.Changed("triggers") && p.Plan.SessionID != p.Prior.CapturedFrom:
		p.Diagnostics.AddAttributeWarning(sessionID, "The checkpoint is not retaken", fmt.Sprintf(
			"Checkpoint %q keeps what it captured from session %s. To capture the new session, change triggers or use -replace.", p.Prior.Name, p.Prior.CapturedFrom))
	}
}
