package upgrade

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// block is a schema, a block or an attribute, as `terraform providers schema` prints it.
type block struct {
	Block      *block
	Attributes map[string]block
	BlockTypes map[string]block `json:"block_types"`
	NestedType *block           `json:"nested_type"`
	Nesting    string           `json:"nesting_mode"`
	Type       json.RawMessage
	Required   bool
	Optional   bool
	Sensitive  bool
}

// attributesOf asks Terraform what the provider offers.
func attributesOf(s site) surface {
	type schemas struct {
		Providers map[string]struct {
			Provider  block
			Resources map[string]block `json:"resource_schemas"`
			Sources   map[string]block `json:"data_source_schemas"`
			Ephemeral map[string]block `json:"ephemeral_resource_schemas"`
		} `json:"provider_schemas"`
	}
	found := surface{}
	for _, p := range decode[schemas](s.t, s.terraform("providers", "schema", "-json")).Providers {
		p.Provider.addTo(found, "provider", "")
		for kind, blocks := range map[string]map[string]block{"resource": p.Resources, "data": p.Sources, "ephemeral": p.Ephemeral} {
			for name, b := range blocks {
				b.addTo(found, kind+" "+name, "")
			}
		}
	}
	return found
}

func (b block) addTo(found surface, at, parent string) {
	inner := *cmp.Or(b.NestedType, b.Block, new(block))
	// An output that shows a value fails once that value is sensitive.
	kind := fmt.Sprint(string(b.Type), b.Nesting, inner.Nesting, when(b.Sensitive, " (sensitive)"))
	found[at] = part{kind: kind, requiredIn: when(b.Required, parent)}
	if b.Required || b.Optional {
		found[at+" as an argument"] = part{}
	}
	for name, attribute := range inner.Attributes {
		attribute.addTo(found, at+"."+name, at)
	}
	for name, nested := range inner.BlockTypes {
		nested.addTo(found, at+" block "+name, at)
	}
}
