package base

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema/objectdefault"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

// Block is a second way to write a nested attribute. Terraform drops an
// attribute's misspelt keys before a provider sees them, and refuses a block's.
// A dynamic attribute would keep them, but its plan must equal what was written,
// which breaks each reference to a key that was left out or is computed.
//
// A Kind sees only the attribute: blocks are folded into it on the way in, and
// unfolded on the way out. State holds one form, since a copy in the other
// would show values that the configuration marks as sensitive.
type Block struct {
	Name, Attribute string
	Description     string
	// Key names the argument that gives the key of a map attribute. It is empty
	// for an attribute that is one object.
	Key, KeyDescription string
}

type blocks []Block

// addTo derives each block from its attribute, so that the two cannot differ.
//
// They are sets because Terraform lets a provider plan a set of blocks as it
// was. An import fills in the attribute, and so the plan after it can be empty.
func (bs blocks) addTo(s *schema.Schema) {
	for _, b := range bs {
		var object schema.NestedBlockObject
		unchecked := fmt.Sprintf("The same as `%s` blocks, which you should use instead: **Terraform ignores a misspelt key here.**", b.Name)
		switch a := s.Attributes[b.Attribute].(type) {
		case schema.MapNestedAttribute:
			object = blockObject(a.NestedObject.Attributes)
			object.Attributes[b.Key] = schema.StringAttribute{MarkdownDescription: b.KeyDescription, Required: true}
			a.MarkdownDescription = strings.TrimSpace(unchecked + " " + a.MarkdownDescription)
			s.Attributes[b.Attribute] = a
		case schema.SingleNestedAttribute:
			object = blockObject(a.Attributes)
			a.MarkdownDescription = strings.TrimSpace(unchecked + " " + a.MarkdownDescription)
			a.Computed, a.Default = true, objectdefault.StaticValue(types.ObjectNull(a.GetType().(types.ObjectType).AttrTypes))
			s.Attributes[b.Attribute] = a
		}
		s.Blocks[b.Name] = schema.SetNestedBlock{MarkdownDescription: b.Description, NestedObject: object}
	}
}

// blockObject leaves out plan modifiers, which the framework would pair with
// the wrong element of a set. respell runs them instead.
func blockObject(attributes map[string]schema.Attribute) schema.NestedBlockObject {
	object := schema.NestedBlockObject{Attributes: map[string]schema.Attribute{}, Blocks: map[string]schema.Block{}}
	for name, attribute := range attributes {
		switch a := attribute.(type) {
		case schema.SingleNestedAttribute:
			inner := blockObject(a.Attributes)
			object.Blocks[name] = schema.SingleNestedBlock{MarkdownDescription: a.MarkdownDescription, Attributes: inner.Attributes, Blocks: inner.Blocks}
		case schema.ListNestedAttribute:
			object.Blocks[singular(name)] = schema.ListNestedBlock{MarkdownDescription: a.MarkdownDescription, NestedObject: blockObject(a.NestedObject.Attributes)}
		case schema.StringAttribute:
			// The framework would ask for it even where its block is left out.
			if a.Required {
				a.Required, a.Optional, a.MarkdownDescription = false, true, "**Required.** "+a.MarkdownDescription
			}
			a.PlanModifiers = nil
			object.Attributes[name] = a
		case schema.ListAttribute:
			a.PlanModifiers = nil
			object.Attributes[name] = a
		default:
			object.Attributes[name] = a
		}
	}
	return object
}

// singular names the block for one element of a list of objects.
func singular(name string) string { return strings.TrimSuffix(name, "s") }

// validate finds what folding would hide, and warns of the unchecked form.
func (bs blocks) validate(config tftypes.Value, diags *diag.Diagnostics) {
	for _, b := range bs {
		written := tfvalue.Attributes(config)[b.Attribute]
		elements := tfvalue.Elements(tfvalue.Attributes(config)[b.Name])
		switch {
		case written.IsNull() || written.Equal(blank(written.Type())):
		case written.IsKnown() && len(elements) > 0:
			diags.AddAttributeError(path.Root(b.Attribute), "Two forms of "+b.Attribute, fmt.Sprintf("Give %s blocks or %s, not both.", b.Name, b.Attribute))
		default:
			diags.AddAttributeWarning(path.Root(b.Attribute), "A misspelt key in "+b.Attribute+" would be ignored", fmt.Sprintf(
				"Terraform drops the keys of %s that it does not know, and tells neither you nor the provider. Write %s blocks instead, which it checks. "+
					"If they say the same, the next apply changes only the state.", b.Attribute, b.Name))
		}
		if b.Key == "" && len(elements) > 1 {
			diags.AddAttributeError(path.Root(b.Name), "Too many "+b.Name+" blocks", "Give one at most.")
		}
		seen := map[string]bool{}
		for _, element := range elements {
			key, known := b.keyOf(element)
			if known && seen[key] {
				diags.AddAttributeError(path.Root(b.Name), "Duplicate "+b.Name, fmt.Sprintf("Two %s blocks have the %s %q: give each its own.", b.Name, b.Key, key))
			}
			seen[key] = known || seen[key]
		}
	}
}

// rename turns egress["a"].routes[0].path into rule["a"].route[0].path. Only a
// list of objects has a step after its index.
func (b Block) rename(at string) string {
	rest, ok := strings.CutPrefix(at, b.Attribute)
	if !ok {
		return at
	}
	return b.Name + pluralStep.ReplaceAllString(rest, "$1")
}

var pluralStep = regexp.MustCompile(`s(\[\d+\]\.)`)

// restate gives the faults in err the paths that they have in config.
func (bs blocks) restate(config tftypes.Value, err error) error {
	p, ok := errors.AsType[*api.Problem](err)
	if !ok || len(p.Fields) == 0 {
		return err
	}
	restated := *p
	restated.Fields = slices.Clone(p.Fields)
	for _, b := range bs {
		for i, field := range restated.Fields {
			if b.usedIn(config) {
				restated.Fields[i].Path = b.rename(field.Path)
			}
		}
	}
	return &restated
}
