package lookup

import (
	"cmp"
	"maps"

	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/base"
)

// Attributes is a data source's attributes, or those of an object in one.
type Attributes = map[string]schema.Attribute

// Text is a string that hostd supplies.
func Text(description string) schema.Attribute {
	return schema.StringAttribute{MarkdownDescription: description, Computed: true}
}

// Number is an integer that hostd supplies.
func Number(description string) schema.Attribute {
	return schema.Int64Attribute{MarkdownDescription: description, Computed: true}
}

// Flag is a boolean that hostd supplies.
func Flag(description string) schema.Attribute {
	return schema.BoolAttribute{MarkdownDescription: description, Computed: true}
}

// Map is a map of strings that hostd supplies.
func Map(description string) schema.Attribute {
	return schema.MapAttribute{MarkdownDescription: description, ElementType: types.StringType, Computed: true}
}

// List is a list of objects that hostd supplies.
func List(description string, attributes Attributes) schema.Attribute {
	return schema.ListNestedAttribute{MarkdownDescription: description, Computed: true, NestedObject: schema.NestedAttributeObject{Attributes: attributes}}
}

// Filter is an optional argument. An empty one is refused, since it would match everything.
func Filter(description string) schema.Attribute {
	return schema.StringAttribute{MarkdownDescription: description, Optional: true, Validators: []validator.String{stringvalidator.LengthAtLeast(1)}}
}

// Choice is an optional argument that is one of some words.
func Choice[T ~string](description string, choices ...T) schema.Attribute {
	return schema.StringAttribute{MarkdownDescription: description, Optional: true, Validators: []validator.String{stringvalidator.OneOf(base.Words(choices)...)}}
}

// LabelFilter is the argument that HasLabels takes.
func LabelFilter() schema.Attribute {
	return schema.MapAttribute{MarkdownDescription: "Selects those that have all of these labels.", ElementType: types.StringType, Optional: true}
}

// HasLabels reports whether an object has every wanted label.
func HasLabels(object api.Meta, wanted map[string]string) bool {
	for key, value := range wanted {
		if actual, ok := object.Labels[key]; !ok || actual != value {
			return false
		}
	}
	return true
}

// Named adds the attributes that every named object has to its own.
func Named(own Attributes) Attributes {
	return With(Attributes{
		"id":         Text("Its ID."),
		"name":       Text("Its name."),
		"labels":     Map("Its labels."),
		"created_at": Text("When it was made, in RFC 3339 form."),
	}, own)
}

// With returns the attributes of both, those of more taking precedence.
func With(attributes, more Attributes) Attributes {
	result := maps.Clone(attributes)
	maps.Copy(result, more)
	return result
}

// Ref is the query of a data source that reads one object.
type Ref struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func (r Ref) String() string { return cmp.Or(r.ID, r.Name) }

// ByRef turns an object's id and name into the arguments of a Ref.
func ByRef(attributes Attributes) Attributes {
	return With(attributes, Attributes{
		"id": schema.StringAttribute{
			MarkdownDescription: "Its ID. Give this or `name`.", Optional: true, Computed: true,
			Validators: []validator.String{stringvalidator.LengthAtLeast(1), stringvalidator.ExactlyOneOf(path.MatchRoot("name"))},
		},
		"name": schema.StringAttribute{
			MarkdownDescription: "Its name. Give this or `id`.", Optional: true, Computed: true,
			Validators: []validator.String{stringvalidator.LengthAtLeast(1)},
		},
	})
}
