// Package token is the cairn_token ephemeral resource.
package token

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/ephemeral"
	"github.com/hashicorp/terraform-plugin-framework/ephemeral/schema"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

const (
	defaultTTL api.Duration = "1h"
	maxTTL     api.Duration = "24h"
	// callTimeout stands in for the timeouts block that resources have.
	callTimeout = 2 * time.Minute
	// revokeKey names the entry in private data that holds the ID to revoke.
	revokeKey = "revoke"
)

type settings struct {
	SessionID     string       `json:"session_id"`
	TTL           api.Duration `json:"ttl"`
	RevokeOnClose *bool        `json:"revoke_on_close"`
}

func (s settings) validate() error {
	var v api.Validator
	if s.SessionID == "" {
		v.Addf("session_id", "is required")
	}
	v.Nest("ttl", s.TTL.Validate())
	if s.TTL.Value() > maxTTL.Value() {
		v.Addf("ttl", "is longer than %s: for a lasting token, use `cairn token create`", maxTTL)
	}
	return v.Err()
}

type token struct{ host *base.Host }

var _ interface {
	ephemeral.EphemeralResourceWithClose
	ephemeral.EphemeralResourceWithConfigure
	ephemeral.EphemeralResourceWithValidateConfig
} = (*token)(nil)

// New returns the ephemeral resource.
func New() ephemeral.EphemeralResource { return &token{} }

func (*token) Metadata(_ context.Context, _ ephemeral.MetadataRequest, resp *ephemeral.MetadataResponse) {
	resp.TypeName = "cairn_token"
}

func (*token) Schema(_ context.Context, _ ephemeral.SchemaRequest, resp *ephemeral.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "A short-lived token that can work in one session, and do nothing else. It reaches neither state nor a plan. " +
			"Terraform makes a new one in each plan and each apply, so even a plan needs a token with the role `write`.",
		Attributes: map[string]schema.Attribute{
			"session_id": schema.StringAttribute{MarkdownDescription: "The session or fork that it is for.", Required: true},
			"ttl": schema.StringAttribute{
				MarkdownDescription: fmt.Sprintf("How long it lasts, up to `%s`, and never longer than the provider's own token. Defaults to `%s`.", maxTTL, defaultTTL),
				Optional:            true,
			},
			"revoke_on_close": schema.BoolAttribute{
				MarkdownDescription: "Revokes it as soon as Terraform has finished with it. Set this to `false` to hand it to something that outlasts the run, " +
					"as through a write-only attribute. Defaults to `true`.",
				Optional: true,
			},
			"id":         schema.StringAttribute{MarkdownDescription: "Its ID, as `cairn token revoke` takes it.", Computed: true},
			"token":      schema.StringAttribute{MarkdownDescription: "The value for `CAIRN_TOKEN`.", Computed: true, Sensitive: true},
			"expires_at": schema.StringAttribute{MarkdownDescription: "When it ends, in RFC 3339 form.", Computed: true},
		},
	}
}

func (t *token) Configure(_ context.Context, req ephemeral.ConfigureRequest, _ *ephemeral.ConfigureResponse) {
	t.host, _ = req.ProviderData.(*base.Host) // nil until the provider is configured
}

func (*token) ValidateConfig(_ context.Context, req ephemeral.ValidateConfigRequest, resp *ephemeral.ValidateConfigResponse) {
	base.Report(&resp.Diagnostics, "Invalid token", tfvalue.Validate(req.Config.Raw, settings.validate))
}

func (t *token) Open(ctx context.Context, req ephemeral.OpenRequest, resp *ephemeral.OpenResponse) {
	s, made, err := t.create(ctx, req.Config.Raw)
	if err != nil {
		base.Report(&resp.Diagnostics, "Cannot create token", err)
		return
	}
	made.SessionID = s.SessionID // as it was written
	resp.Result.Raw = tfvalue.Merge(req.Config.Raw, made)
	if s.RevokeOnClose == nil || *s.RevokeOnClose {
		resp.Diagnostics.Append(resp.Private.SetKey(ctx, revokeKey, fmt.Appendf(nil, "%q", made.ID))...)
	}
}

func (t *token) create(ctx context.Context, config tftypes.Value) (s settings, _ *api.Token, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if s, err = tfvalue.Decode[settings](config); err != nil {
		return s, nil, err
	}
	c, _, err := t.host.Connect(ctx)
	if err != nil {
		return s, nil, err
	}
	made, err := c.CreateToken(ctx, api.TokenCreate{
		Naming: api.Naming{NamePrefix: "terraform-"}, Role: api.RoleSession, SessionID: s.SessionID, TTL: cmp.Or(s.TTL, defaultTTL),
	})
	return s, made, err
}

func (t *token) Close(ctx context.Context, req ephemeral.CloseRequest, resp *ephemeral.CloseResponse) {
	stored, diags := req.Private.GetKey(ctx, revokeKey)
	resp.Diagnostics.Append(diags...)
	var id string
	if json.Unmarshal(stored, &id) != nil {
		return // it is meant to outlast the run
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c, _, err := t.host.Connect(ctx)
	if err == nil {
		err = c.RevokeToken(ctx, id)
	}
	if err != nil && !api.HasCode(err, api.CodeNotFound) {
		resp.Diagnostics.AddWarning("Cannot revoke token", fmt.Sprintf("%v. It lasts until its ttl is up, or until `cairn token revoke %s`.", err, id))
	}
}
