package base

import (
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/action/timeouts"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

// Action describes a Terraform action. Its model M is a struct whose JSON names are attribute names.
type Action[M any] struct {
	// Name follows "cairn_".
	Name        string
	Description string
	// Failure is the summary of its errors.
	Failure    string
	Attributes map[string]schema.Attribute
	// Validate checks a configuration, and need not mind unknown values.
	Validate func(config M) error
	Invoke   func(context.Context, *Invocation[M]) error
}

// Invocation is one run of an Action.
type Invocation[M any] struct {
	Config      M
	Client      *client.Client
	Diagnostics *diag.Diagnostics
	// Progress shows the user one line.
	Progress func(format string, args ...any)
}

// Target is the object that an action works on. With no state to drift, it can be given by name.
func Target(description string) schema.Attribute {
	return schema.StringAttribute{
		MarkdownDescription: description + " Give its ID or its name.",
		Required:            true,
		Validators:          []validator.String{stringvalidator.LengthAtLeast(1)},
	}
}

type kindAction[M any] struct {
	kind Action[M]
	host *Host
}

var _ interface {
	action.ActionWithConfigure
	action.ActionWithValidateConfig
} = (*kindAction[struct{}])(nil)

// NewAction returns the action that kind describes.
func NewAction[M any](kind Action[M]) action.Action { return &kindAction[M]{kind: kind} }

func (a *kindAction[M]) Metadata(_ context.Context, _ action.MetadataRequest, resp *action.MetadataResponse) {
	resp.TypeName = "cairn_" + a.kind.Name
}

func (a *kindAction[M]) Schema(ctx context.Context, _ action.SchemaRequest, resp *action.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: a.kind.Description,
		Attributes:          a.kind.Attributes,
		Blocks:              map[string]schema.Block{"timeouts": timeouts.BlockWithOpts(ctx, timeouts.Opts{InvokeDescription: DescribeTimeout("it")})},
	}
}

func (a *kindAction[M]) Configure(_ context.Context, req action.ConfigureRequest, _ *action.ConfigureResponse) {
	a.host, _ = req.ProviderData.(*Host) // nil until the provider is configured
}

func (a *kindAction[M]) ValidateConfig(_ context.Context, req action.ValidateConfigRequest, resp *action.ValidateConfigResponse) {
	Report(&resp.Diagnostics, "Invalid "+a.kind.Name+" action", tfvalue.Validate(req.Config.Raw, a.kind.Validate))
}

func (a *kindAction[M]) Invoke(ctx context.Context, req action.InvokeRequest, resp *action.InvokeResponse) {
	in := &Invocation[M]{Diagnostics: &resp.Diagnostics, Progress: func(format string, args ...any) {
		// If Terraform has gone, sending would block, and the action would never clean up.
		if ctx.Err() == nil {
			resp.SendProgress(action.InvokeProgressEvent{Message: fmt.Sprintf(format, args...)})
		}
	}}
	Report(&resp.Diagnostics, a.kind.Failure, Within(ctx, req.Config.Raw, "invoke", func(ctx context.Context) (err error) {
		if in.Config, err = tfvalue.Decode[M](req.Config.Raw); err != nil {
			return err
		}
		if in.Client, _, err = a.host.Connect(ctx); err != nil {
			return err
		}
		return a.kind.Invoke(ctx, in)
	}))
}
