package base

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-timeouts/resource/timeouts"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

// The steps of a resource's life, named as in its timeouts block.
const (
	stepCreate = "create"
	stepRead   = "read"
	stepUpdate = "update"
	stepDelete = "delete"
)

type kindResource[M any] struct {
	kind Kind[M]
	host *Host
}

var _ interface {
	resource.ResourceWithConfigure
	Importable
	resource.ResourceWithIdentity
	resource.ResourceWithImportState
	resource.ResourceWithModifyPlan
	resource.ResourceWithUpgradeState
	resource.ResourceWithValidateConfig
} = (*kindResource[struct{}])(nil)

// New returns the resource that kind describes.
func New[M any](kind Kind[M]) resource.Resource { return &kindResource[M]{kind: kind} }

func (r *kindResource[M]) typeName() string { return "cairn_" + r.kind.Name }

func (r *kindResource[M]) blocks() blocks { return r.kind.Blocks }

func (r *kindResource[M]) Metadata(_ context.Context, _ resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = r.typeName()
}

func (r *kindResource[M]) attributes() map[string]schema.Attribute {
	attributes := map[string]schema.Attribute{"id": Fact("The ID that hostd gave it.")}
	if !r.kind.Unnamed {
		maps.Copy(attributes, namingAttributes())
	}
	maps.Copy(attributes, r.kind.Attributes)
	return attributes
}

func (r *kindResource[M]) Schema(ctx context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	resp.Schema = schema.Schema{
		Version:             schemaVersion,
		MarkdownDescription: r.kind.Description,
		Attributes:          r.attributes(),
		Blocks: map[string]schema.Block{"timeouts": timeouts.Block(ctx, timeouts.Opts{
			Create: true, CreateDescription: r.kind.CreateWait.describe("creation"),
			Read: true, ReadDescription: DescribeTimeout("a refresh"),
			Update: true, UpdateDescription: DescribeTimeout("an update"),
			Delete: true, DeleteDescription: DescribeTimeout("deletion"),
		})},
	}
	r.blocks().addTo(&resp.Schema)
}

func (r *kindResource[M]) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	r.host, _ = req.ProviderData.(*Host) // nil until the provider is configured
}

func (r *kindResource[M]) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	r.run(ctx, r.kind.Create, call{
		step: stepCreate, plan: req.Plan.Raw, config: req.Config.Raw,
		state: &resp.State, private: resp.Private, diags: &resp.Diagnostics,
	})
	identify(resp.Identity, resp.State.Raw)
}

func (r *kindResource[M]) Read(ctx context.Context, _ resource.ReadRequest, resp *resource.ReadResponse) {
	identify(resp.Identity, resp.State.Raw)
	if r.host == nil || r.host.client == nil {
		tflog.Warn(ctx, "Keeping the last known state, since the provider's settings are unknown")
		return
	}
	read := func(ctx context.Context, op *Op[M]) error {
		err := r.kind.Read(ctx, op)
		if !op.Importing && (errors.Is(err, ErrGone) || op.NotFound(err)) {
			tflog.Warn(ctx, "The object was deleted outside Terraform")
			op.Forget()
			return nil
		}
		return err
	}
	r.run(ctx, read, call{step: stepRead, state: &resp.State, private: resp.Private, diags: &resp.Diagnostics})
	identify(resp.Identity, resp.State.Raw) // an import by name has only now found the ID
}

func (r *kindResource[M]) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	identify(resp.Identity, req.State.Raw)
	r.run(ctx, r.kind.Update, call{
		step: stepUpdate, plan: req.Plan.Raw, config: req.Config.Raw,
		state: &resp.State, private: resp.Private, diags: &resp.Diagnostics,
	})
}

func (r *kindResource[M]) Delete(ctx context.Context, _ resource.DeleteRequest, resp *resource.DeleteResponse) {
	if r.kind.Delete == nil {
		return
	}
	remove := func(ctx context.Context, op *Op[M]) error {
		if err := r.kind.Delete(ctx, op); !op.NotFound(err) {
			return err
		}
		return nil
	}
	r.run(ctx, remove, call{step: stepDelete, state: &resp.State, private: resp.Private, diags: &resp.Diagnostics})
}

// call is what the framework's four kinds of request have in common. The
// framework starts state at the prior state. Plan and config may be zero.
type call struct {
	step         string
	plan, config tftypes.Value
	state        *tfsdk.State
	private      private
	diags        *diag.Diagnostics
}

// subject is the part of any resource that run needs.
type subject struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func (r *kindResource[M]) run(ctx context.Context, do func(context.Context, *Op[M]) error, c call) {
	prior, written := c.state.Raw, c.plan
	if written.IsNull() {
		written = prior
	}
	wanted := r.blocks().fold(written)
	c.plan, c.config, c.state.Raw = r.blocks().fold(c.plan), r.blocks().fold(c.config), r.blocks().fold(prior)
	var wait Wait
	if c.step == stepCreate {
		wait = r.kind.CreateWait
	}
	s, err := tfvalue.Decode[subject](wanted)
	if err == nil {
		err = wait.within(tflog.SetField(ctx, "cairn_id", s.ID), wanted, c.step, func(ctx context.Context) error {
			return r.perform(ctx, do, c, &Op[M]{ID: s.ID, Diagnostics: c.diags, saved: wanted, state: c.state})
		})
	}
	if err != nil && !prior.IsNull() {
		c.state.Raw = r.blocks().unfold(c.state.Raw, prior)
	} else {
		c.state.Raw = r.blocks().unfold(c.state.Raw, written)
	}
	summary := fmt.Sprintf("Cannot %s %s", c.step, r.kind.Name)
	if s.Name != "" {
		summary += fmt.Sprintf(" %q", s.Name)
	}
	Report(c.diags, summary, advise(r.blocks().restate(written, err), r.typeName(), c.step))
}

func (r *kindResource[M]) perform(ctx context.Context, do func(context.Context, *Op[M]) error, c call, op *Op[M]) (err error) {
	if op.Change, err = newChange[M](c.state.Raw, withoutUsedPrefix(c.plan), c.config); err != nil {
		return err
	}
	if op.defaults, err = defaultValues(ctx, r.attributes()); err != nil {
		return err
	}
	client, info, err := r.host.Connect(ctx)
	if err != nil {
		return err
	}
	isNew, err := origin{ClusterID: info.ClusterID, Project: client.Project()}.bind(ctx, c.private)
	if err != nil {
		return err
	}
	op.Client, op.clusterID, op.Importing = client, info.ClusterID, isNew && c.step == stepRead
	if c.step == stepCreate && r.kind.RunsGuests {
		r.host.warnOfEmulation(info, c.diags)
	}
	if err := do(ctx, op); err != nil || c.plan.IsNull() {
		return err
	}
	// Terraform insists that a result match its plan. Whatever else has changed
	// since the plan shows at the next refresh.
	c.state.Raw, err = tfvalue.Resolve(c.plan, op.saved)
	return err
}
