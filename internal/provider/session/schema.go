package session

import (
	"context"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/boolplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/stringplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

const writesDescription = "`direct`, or `staged` to keep its writes as proposals until it is promoted. A promotion is not drift: this stays `staged`."

// New returns cairn_session.
func New() resource.Resource {
	writes := base.Choice(writesDescription, api.WritesDirect, api.WritesStaged)
	writes.PlanModifiers = []planmodifier.String{base.AddedLater()}
	return newResource(kindSession,
		"A microVM that starts by restoring a template. Each session begins a new family in its ledger.",
		map[string]schema.Attribute{
			"template_id": base.Parent("The template to start from."),
			"policy_id":   base.Text("What the guest may reach. With no policy it reaches nothing. A change applies to the running guest.", base.MustBeID()),
			"writes":      writes,
			"ledger_id": schema.StringAttribute{
				MarkdownDescription: "The ledger that records its actions. A new session defaults to the project's `default` ledger." + base.Replaces,
				Optional:            true,
				Computed:            true,
				PlanModifiers:       []planmodifier.String{base.MustBeID(), stringplanmodifier.UseStateForUnknown(), stringplanmodifier.RequiresReplace()},
			},
		})
}

// NewFork returns cairn_fork.
func NewFork() resource.Resource {
	ledgerMode := base.Choice("`shared` joins the source's family, so that of several forks only one performs an action. "+
		"`independent` starts a new family, in which the fork really acts."+base.Replaces, api.LedgerShared, api.LedgerIndependent)
	ledgerMode.PlanModifiers = []planmodifier.String{stringplanmodifier.RequiresReplace()}
	return newResource(kindFork,
		"A session that carries on from a checkpoint, with its memory, processes and disk, and an identity of its own. It outlives the checkpoint.",
		map[string]schema.Attribute{
			"checkpoint_id": base.Parent("The checkpoint to carry on from."),
			"policy_id":     base.Text("What the guest may reach. If it is not set, the fork takes its source's latest policy; `\"\"` means no egress.", base.MustBeID()),
			"ledger_mode":   ledgerMode,
			"from_disk": schema.BoolAttribute{
				MarkdownDescription: "Boots the checkpoint's disk, which works on any host. The fork has its files, but not its memory or processes." + base.Replaces,
				Optional:            true,
				PlanModifiers:       []planmodifier.Bool{boolplanmodifier.RequiresReplaceIf(unlessBothOff, "", "")},
			},
			"writes": schema.StringAttribute{
				MarkdownDescription: writesDescription + " A new fork defaults to `staged` if its source is, or was at the checkpoint.",
				Optional:            true,
				Computed:            true,
				Validators:          []validator.String{stringvalidator.OneOf(string(api.WritesDirect), string(api.WritesStaged))},
				PlanModifiers:       []planmodifier.String{stringplanmodifier.UseStateForUnknown()},
			},
			"template_id": base.Fact("The template that its source started from."),
			"ledger_id":   base.Fact("The ledger that records its actions, which is its source's."),
		})
}

// unlessBothOff takes null for false. The attribute has no default, so that state from before it plans no change.
func unlessBothOff(_ context.Context, req planmodifier.BoolRequest, resp *boolplanmodifier.RequiresReplaceIfFuncResponse) {
	resp.RequiresReplace = req.PlanValue.IsUnknown() || req.PlanValue.ValueBool() || req.StateValue.ValueBool()
}

func withCommon(own map[string]schema.Attribute) map[string]schema.Attribute {
	recovery := base.Choice("`automatic` starts it again from its newest checkpoint once its VM or its host is lost, and pauses it while its host is out of touch with etcd. "+
		"`manual` leaves that to you.", api.RecoveryManual, api.RecoveryAutomatic)
	recovery.PlanModifiers = []planmodifier.String{base.AddedLater()}
	attributes := map[string]schema.Attribute{
		"guest_metadata": base.StringMap("Values that the guest finds in `/run/cairn/identity.json`."+base.Replaces, mapplanmodifier.RequiresReplace()),
		"env": base.ReplacingMap("Variables for every command, which its checkpoints and their forks inherit. A fork's go over those that it inherits. " +
			"hostd encrypts the values, but Terraform's state has them in the clear."),
		"desired_state": base.Choice("`active` or `suspended`. A suspended session keeps its memory and disk in the store, and refuses commands.",
			api.DesiredActive, api.DesiredSuspended),
		"idle_timeout":     base.Text("Pauses it after this long without work, such as `10m`. The next use wakes it, and the pause is not drift. Defaults to never.", base.SameDuration()),
		"ttl":              base.Text("Ends it this long after its creation, such as `8h` or `2d`. Terraform does not make an expired one again, unless you use `-replace`. Defaults to never.", base.SameDuration()),
		"on_destroy":       base.Choice("What is left when it is destroyed or expires. `trash` keeps a last checkpoint in the trash for 7 days. `purge` keeps nothing.", api.OnDestroyTrash, api.OnDestroyPurge),
		"checkpoint_every": base.Text("Takes a recovery point this often, such as `30s`, unless it has done nothing. The newest three are kept, and are not drift. At least `100ms`. Defaults to never.", base.SameDuration()),
		"recovery":         recovery,
		"health":           base.Fact("`ok`, `crashed`, `expired`, or `lost` for a live fork that ended before it was stored. For a crashed session that should be active, the next apply recovers it: from its disk or, if its host was lost, from its last checkpoint."),
	}
	maps.Copy(attributes, own)
	return attributes
}
