// Package tfvalue converts between Terraform values and the API's types. An
// attribute corresponds to the struct field whose JSON name it has, so one that
// is in both the schema and the API needs no conversion code.
package tfvalue

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Decode fills a T from value. What is null or unknown is left at zero.
func Decode[T any](value tftypes.Value) (T, error) {
	return decode[T](&decoder{}, value)
}

// decoder turns a value into what encoding/json can marshal.
type decoder struct {
	// standIns gives each unknown a made-up value rather than none.
	standIns bool
	// unknown and nullElements collect paths, written as in api.FieldError.
	unknown, nullElements []string
	err                   error
}

func decode[T any](d *decoder, value tftypes.Value) (result T, err error) {
	text, err := json.Marshal(d.plain("", value))
	err = errors.Join(d.err, err)
	if err == nil {
		err = json.Unmarshal(text, &result)
	}
	return result, err
}

func (d *decoder) plain(at string, value tftypes.Value) any {
	if value.IsNull() {
		return nil
	}
	if !value.IsKnown() {
		d.unknown = append(d.unknown, at)
		if d.standIns {
			return standIn(value.Type())
		}
		return nil
	}
	result := map[string]any{}
	switch typ := value.Type(); typ.(type) {
	case tftypes.Object:
		for name, attribute := range as[map[string]tftypes.Value](d, value) {
			result[name] = d.plain(strings.TrimPrefix(at+"."+name, "."), attribute)
		}
	case tftypes.Map:
		for key, element := range as[map[string]tftypes.Value](d, value) {
			result[key] = d.element(api.Key(at, key), element)
		}
	case tftypes.List, tftypes.Set:
		list := []any{}
		for i, element := range as[[]tftypes.Value](d, value) {
			list = append(list, d.element(api.Index(at, i), element))
		}
		return list
	default:
		return d.primitive(value)
	}
	return result
}

func (d *decoder) element(at string, value tftypes.Value) any {
	if value.IsNull() {
		d.nullElements = append(d.nullElements, at)
	}
	return d.plain(at, value)
}

func (d *decoder) primitive(value tftypes.Value) any {
	switch typ := value.Type(); {
	case typ.Is(tftypes.Bool):
		return as[bool](d, value)
	case typ.Is(tftypes.Number):
		number := as[big.Float](d, value)
		return json.Number(number.Text('f', -1))
	default:
		return as[string](d, value)
	}
}

func as[T any](d *decoder, value tftypes.Value) (result T) {
	d.err = errors.Join(d.err, value.As(&result))
	return result
}

func standIn(typ tftypes.Type) any {
	if list, ok := typ.(tftypes.List); ok {
		return []any{standIn(list.ElementType)}
	}
	switch {
	case typ.Is(tftypes.String):
		return "unknown"
	case typ.Is(tftypes.Number):
		return 1
	case typ.Is(tftypes.Bool):
		return true
	}
	return nil
}

// ParsePath reads the path of an api.FieldError, as far as it is well formed.
func ParsePath(text string) path.Path {
	result := path.Empty()
	for text != "" {
		inside, isIndex := strings.CutPrefix(text, "[")
		if !isIndex {
			text = strings.TrimPrefix(text, ".")
			end := strings.IndexAny(text+".", ".[")
			result, text = result.AtName(text[:end]), text[end:]
			continue
		}
		var key string
		var index int
		if quoted, err := strconv.QuotedPrefix(inside); err == nil {
			key, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it
			result, text = result.AtMapKey(key), strings.TrimPrefix(inside[len(quoted):], "]")
		} else if _, err := fmt.Sscanf(inside, "%d]", &index); err == nil {
			result = result.AtListIndex(index)
			_, text, _ = strings.Cut(inside, "]")
		} else {
			break
		}
	}
	return result
}
