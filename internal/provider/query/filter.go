package query

import (
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/lookup"
)

// filter has the arguments of every kind of list. Each is applied here as well
// as by hostd, since one of 0.1.0 ignores them.
type filter struct {
	Labels           map[string]string `json:"labels"`
	NamePrefix       string            `json:"name_prefix"`
	Since            string            `json:"since"`
	Until            string            `json:"until"`
	IncludeAutomatic bool              `json:"include_automatic"`

	State        string `json:"state"`
	TemplateID   string `json:"template_id"`
	FamilyID     string `json:"family_id"`
	SessionID    string `json:"session_id"`
	CheckpointID string `json:"checkpoint_id"`
	PolicyID     string `json:"policy_id"`
}

func commonFilters() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"labels":      schema.MapAttribute{MarkdownDescription: "Selects those that have all of these labels.", ElementType: types.StringType, Optional: true},
		"name_prefix": text("Selects those whose name starts with this."),
		"since":       text("Selects those made at or after this time, in RFC 3339 form."),
		"until":       text("Selects those made before this time, in RFC 3339 form."),
		"include_automatic": schema.BoolAttribute{
			MarkdownDescription: "Also lists what Cairn makes and removes by itself, such as a drill's objects. Defaults to `false`.",
			Optional:            true,
		},
	}
}

// text refuses "", which would match everything.
func text(description string) schema.Attribute {
	return schema.StringAttribute{MarkdownDescription: description, Optional: true, Validators: []validator.String{stringvalidator.LengthAtLeast(1)}}
}

func state[T ~string](states ...T) schema.Attribute {
	words := base.Words(states)
	return schema.StringAttribute{
		MarkdownDescription: "Selects those in one state: `" + strings.Join(words, "`, `") + "`.",
		Optional:            true,
		Validators:          []validator.String{stringvalidator.OneOf(words...)},
	}
}

func (f filter) validate() error {
	var v api.Validator
	v.Nest("", api.Naming{Labels: f.Labels}.Validate())
	for name, value := range api.Sorted(map[string]string{"since": f.Since, "until": f.Until}) {
		if _, err := time.Parse(time.RFC3339, value); err != nil && value != "" {
			v.Addf(name, `%q is not a time such as "2030-01-31T12:00:00Z"`, value)
		}
	}
	if until := instant(f.Until); !until.IsZero() && until.Before(instant(f.Since)) {
		v.Addf("until", "%s is before since, which is %s", f.Until, f.Since)
	}
	for name, id := range api.Sorted(map[string]string{
		"template_id": f.TemplateID, "family_id": f.FamilyID, "session_id": f.SessionID, "checkpoint_id": f.CheckpointID, "policy_id": f.PolicyID,
	}) {
		if id != "" && !api.IsID(id) {
			v.Addf(name, "%q is not an ID: look it up with the cairn command's `show`", id)
		}
	}
	return v.Err()
}

// instant gives the zero time for none.
func instant(text string) time.Time {
	at, _ := time.Parse(time.RFC3339, text)
	return at
}

func (f filter) forHostd() client.Filter {
	return client.Filter{
		Labels: f.Labels, Since: instant(f.Since), Until: instant(f.Until),
		State: f.State, Template: f.TemplateID, Lineage: f.FamilyID, Session: f.SessionID,
	}
}

// selects applies the filters that every list has.
func (f filter) selects(m *api.Meta) bool {
	_, ofDrill := m.Labels[api.LabelDrill]
	return m.DeletedAt.IsZero() && f.allows(ofDrill) && lookup.HasLabels(*m, f.Labels) && strings.HasPrefix(m.Name, f.NamePrefix) &&
		!m.CreatedAt.Before(instant(f.Since)) && (f.Until == "" || m.CreatedAt.Before(instant(f.Until)))
}

func (f filter) allows(automatic bool) bool { return f.IncludeAutomatic || !automatic }

func matches[T ~string](wanted string, actual T) bool {
	return wanted == "" || wanted == string(actual)
}
