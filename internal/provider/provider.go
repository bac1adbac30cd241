// Package provider is Cairn's Terraform provider. Each object has a package
// of its own, built on package base, and on package lookup for data sources.
// Package query has the list resources.
package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/checkpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/exec"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/hosts"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/promote"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/query"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/restore"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/secret"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/template"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/token"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/webhook"
)

// Address is the full form of the source "cairn-runtime/cairn".
const Address = "registry.terraform.io/cairn-runtime/cairn"

type cairn struct{ version string }

var _ interface {
	provider.ProviderWithActions
	provider.ProviderWithEphemeralResources
	provider.ProviderWithListResources
} = (*cairn)(nil)

func (p *cairn) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "cairn", p.version
}

func (p *cairn) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		template.New, session.New, session.NewFork, exec.New, checkpoint.New, restore.New, policy.New, secret.New, ledger.New, webhook.New,
	}
}

func (p *cairn) ListResources(context.Context) []func() list.ListResource { return query.All() }

func (p *cairn) Actions(context.Context) []func() action.Action {
	return []func() action.Action{checkpoint.NewAction, restore.NewAction, exec.NewAction, promote.NewAction}
}

func (p *cairn) EphemeralResources(context.Context) []func() ephemeral.EphemeralResource {
	return []func() ephemeral.EphemeralResource{token.New}
}

func (p *cairn) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		template.NewSource, session.NewSource, session.NewListSource, checkpoint.NewSource, checkpoint.NewListSource,
		ledger.NewActionsSource, ledger.NewProposalsSource, hosts.NewSource,
	}
}

func (p *cairn) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Runs agents in microVMs that can be checkpointed, restored and forked without repeating an action.",
		Attributes: map[string]schema.Attribute{
			"endpoint": schema.StringAttribute{
				MarkdownDescription: "Where hostd listens: `unix:///PATH` or `https://HOST:PORT`. Defaults to `CAIRN_ENDPOINT`, then `" + client.DefaultEndpoint + "`.",
				Optional:            true,
			},
			"token": schema.StringAttribute{
				MarkdownDescription: "A bearer token. The local socket needs none. Defaults to `CAIRN_TOKEN`.",
				Optional:            true,
				Sensitive:           true,
			},
			"ca_cert": schema.StringAttribute{
				MarkdownDescription: "The CA to trust for an `https` endpoint, as PEM text or the path of a PEM file. Defaults to `CAIRN_CA_CERT`, then the system's roots.",
				Optional:            true,
			},
			"project": schema.StringAttribute{
				MarkdownDescription: "The project that objects belong to. Defaults to `CAIRN_PROJECT`, then the token's project, then `default`.",
				Optional:            true,
			},
		},
	}
}

type settings struct {
	Endpoint string `json:"endpoint"`
	Token    string `json:"token"`
	CACert   string `json:"ca_cert"`
	Project  string `json:"project"`
}

func (p *cairn) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	// An unknown setting must not fall back to a variable or the local socket,
	// which may be some other cluster.
	host := &base.Host{}
	if req.Config.Raw.IsFullyKnown() {
		c, err := p.newClient(req)
		if err != nil {
			base.Report(&resp.Diagnostics, "Invalid provider setting or CAIRN_* variable", err)
			return
		}
		tflog.Info(ctx, "Using hostd", map[string]any{"endpoint": c.Endpoint(), "project": c.Project()})
		host = base.NewHost(c)
	}
	resp.ResourceData, resp.DataSourceData, resp.EphemeralResourceData = host, host, host
	resp.ListResourceData, resp.ActionData = host, host
}

func (p *cairn) newClient(req provider.ConfigureRequest) (*client.Client, error) {
	s, err := tfvalue.Decode[settings](req.Config.Raw)
	if err != nil {
		return nil, err
	}
	return client.New(client.Config{
		Endpoint: s.Endpoint, Token: s.Token, CACert: s.CACert, Project: s.Project,
		UserAgent: "terraform-provider-cairn/" + p.version,
		Trace:     trace,
	}.OrEnv())
}

func trace(ctx context.Context, call client.Call) {
	tflog.Debug(ctx, "Called hostd", map[string]any{
		"method": call.Method, "path": call.Path, "status": call.Status, "attempts": call.Attempts, "elapsed": call.Elapsed.String(),
	})
}
