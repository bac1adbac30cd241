package exec

import (
	"context"
	"io"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

type actionModel struct {
	model
	ShowOutput bool `json:"show_output"`
}

// NewAction returns the action.
func NewAction() action.Action {
	return base.NewAction(base.Action[actionModel]{
		Name:        "exec",
		Description: "Runs a command in a session each time that it is invoked, and waits for it to end. An interrupt or a time-out kills the command.",
		Failure:     "The command failed",
		Attributes: map[string]schema.Attribute{
			"session_id": base.Target("The session or fork to run it in, which must be active."),
			"command":    schema.ListAttribute{MarkdownDescription: commandDescription, ElementType: types.StringType, Required: true},
			"env": schema.MapAttribute{
				MarkdownDescription: "Environment variables, added to the template's. They reach the plan and the guest, so keep credentials in a `cairn_secret`.",
				ElementType:         types.StringType,
				Optional:            true,
			},
			"allowed_exit_codes": schema.ListAttribute{MarkdownDescription: exitCodesDescription, ElementType: types.Int64Type, Optional: true, Validators: exitCodeValidators()},
			"show_output": schema.BoolAttribute{
				MarkdownDescription: "Shows the first 1,000 lines of each stream as they come. Defaults to `false`, with which only a failure quotes the output.",
				Optional:            true,
			},
		},
		Validate: actionModel.Validate,
		Invoke:   invoke,
	})
}

func invoke(ctx context.Context, in *base.Invocation[actionModel]) error {
	m := in.Config.model
	if len(m.AllowedExitCodes) == 0 {
		m.AllowedExitCodes = []int{0}
	}
	// The arguments stay out of it, since Terraform would not hide a sensitive one here.
	in.Progress("Running the command in session %s", m.SessionID)
	if err := runAndShow(ctx, in, &m); err != nil {
		return err
	}
	in.Progress("The command exited with %d.", m.ExitCode)
	return nil
}

func runAndShow(ctx context.Context, in *base.Invocation[actionModel], m *model) error {
	if !in.Config.ShowOutput {
		return m.run(ctx, in.Client, io.Discard, io.Discard)
	}
	stdout := &lines{show: func(line string) { in.Progress("stdout: %s", line) }}
	stderr := &lines{show: func(line string) { in.Progress("stderr: %s", line) }}
	defer stderr.flush()
	defer stdout.flush()
	return m.run(ctx, in.Client, stdout, stderr)
}
