package secret

import (
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/int64planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/planmodifier"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

type model struct {
	api.Naming
	Value     *string `json:"value_wo"`
	Version   int64   `json:"value_wo_version"`
	ExpiresAt string  `json:"expires_at"`
}

func attributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"value_wo": schema.StringAttribute{
			MarkdownDescription: "The value. If it has a line break, as from `file()`, the white space around it is dropped. It is sent at creation and when `value_wo_version` changes, and can be left out otherwise.",
			Optional:            true,
			Sensitive:           true,
			WriteOnly:           true,
		},
		"value_wo_version": schema.Int64Attribute{
			MarkdownDescription: "Change this number to rotate the secret in place to the current `value_wo`.",
			Optional:            true,
			// The API would take 0 to mean none.
			Validators: []validator.Int64{int64validator.AtLeast(1)},
		},
		"expires_at": base.Text("When the gateway stops sending it, in RFC 3339 form. Defaults to never.", base.Equivalent(instant)),
		"revision": schema.Int64Attribute{
			MarkdownDescription: "Rises with each new value, whoever set it.",
			Computed:            true,
			PlanModifiers:       []planmodifier.Int64{int64planmodifier.UseStateForUnknown()},
		},
	}
}

func (m model) value() *string {
	if m.Value == nil {
		return nil
	}
	return new(api.TrimSecret(*m.Value))
}

func (m model) validate() error {
	var v api.Validator
	v.Nest("", m.Validate())
	if err := (api.SecretUpdate{Value: m.value()}).Validate(); err != nil {
		for _, fault := range api.ToProblem(err).Fields {
			v.Addf("value_wo", "%s", fault.Message)
		}
	}
	if _, err := time.Parse(time.RFC3339, m.ExpiresAt); err != nil && m.ExpiresAt != "" {
		v.Addf("expires_at", `%q is not a time such as "2030-01-31T12:00:00Z"`, m.ExpiresAt)
	}
	return v.Err()
}
