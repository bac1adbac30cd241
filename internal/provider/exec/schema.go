package exec

import (
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/boolplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/listdefault"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/listplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/mapplanmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

const (
	runsAgain            = " A change runs the command again."
	commandDescription   = "An argument list. No shell reads it unless you name one."
	exitCodesDescription = "The exit codes that count as success. Defaults to `[0]`."
)

func exitCodeValidators() []validator.List {
	return []validator.List{listvalidator.SizeAtLeast(1), listvalidator.ValueInt64sAre(int64validator.Between(0, 255))}
}

func attributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"session_id": base.Parent("The session or fork to run it in, which must be active."),
		"command": schema.ListAttribute{
			MarkdownDescription: commandDescription + runsAgain,
			ElementType:         types.StringType,
			Required:            true,
			PlanModifiers:       []planmodifier.List{base.SameLines{}, listplanmodifier.RequiresReplace()},
		},
		"env":            base.StringMap("Environment variables, added to the template's. They reach state and the guest, so keep credentials in a `cairn_secret`."+runsAgain, mapplanmodifier.RequiresReplace()),
		"triggers":       base.StringMap("Values of your choice."+runsAgain, mapplanmodifier.RequiresReplace()),
		"capture_output": base.Flag("Keeps standard output in `stdout`, and so in Terraform's state. Defaults to `false`."+runsAgain, boolplanmodifier.RequiresReplace()),
		"allowed_exit_codes": schema.ListAttribute{
			MarkdownDescription: exitCodesDescription,
			ElementType:         types.Int64Type,
			Optional:            true,
			Computed:            true,
			Default:             listdefault.StaticValue(types.ListValueMust(types.Int64Type, []attr.Value{types.Int64Value(0)})),
			Validators:          exitCodeValidators(),
		},
		"exit_code": schema.Int64Attribute{
			MarkdownDescription: "The command's exit code, or 128 plus the number of the signal that ended it.",
			Computed:            true,
			PlanModifiers:       []planmodifier.Int64{int64planmodifier.UseStateForUnknown()},
		},
		"stdout": base.Fact("With `capture_output`, the last 256 KiB of standard output. Bytes that are not UTF-8 become U+FFFD."),
	}
}
