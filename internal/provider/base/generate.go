package base

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

// Configuration differs from the framework's in two ways. It writes blocks,
// which Terraform checks. And it keeps "", which can be an empty file, or a
// fork's choice of no egress.
func (r *kindResource[M]) Configuration(ctx context.Context, state tftypes.Value) (tftypes.Value, error) {
	s := SchemaOf(ctx, r)
	config, err := tftypes.Transform(r.blocks().fold(state), func(at *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		attribute, _ := s.AttributeAtTerraformPath(ctx, at) // a block or an element has none
		if attribute != nil && attribute.IsComputed() && !attribute.IsOptional() {
			return tftypes.NewValue(value.Type(), nil), nil
		}
		return value, nil
	})
	if err != nil || config.IsNull() {
		return config, err
	}
	for _, b := range r.blocks() {
		parts := tfvalue.Attributes(config)
		attribute := parts[b.Attribute]
		config = b.set(config, tftypes.NewValue(attribute.Type(), nil), b.asBlocks(attribute, parts[b.Name].Type().(tftypes.Set)))
	}
	return config, nil
}

// keepImportedJSON undoes what -generate-config-out does to text that is JSON.
// It writes a call of jsonencode, which drops the spaces and sorts the keys.
func keepImportedJSON(plan, prior tftypes.Value) (tftypes.Value, error) {
	return tftypes.Transform(plan, func(at *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		// The elements of lists and maps are written as they are.
		if _, isAttribute := at.LastStep().(tftypes.AttributeName); !isAttribute {
			return value, nil
		}
		if before := tfvalue.At(prior, at); reencodes(textOf(value), textOf(before)) {
			return before, nil
		}
		return value, nil
	})
}

func reencodes(encoded, original string) bool {
	var compact bytes.Buffer
	if strings.IndexAny(encoded, "{[") != 0 || json.Compact(&compact, []byte(encoded)) != nil || compact.String() != encoded || !json.Valid([]byte(original)) {
		return false
	}
	return reflect.DeepEqual(meaningOf(encoded), meaningOf(original))
}

// meaningOf reads valid JSON. It keeps every digit, which a float64 would not.
func meaningOf(text string) (meaning any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&meaning) // it is valid
	return meaning
}

// textOf returns "" for anything but a known string.
func textOf(value tftypes.Value) (text string) {
	if !value.IsNull() {
		_ = value.As(&text) // which leaves it empty
	}
	return text
}
