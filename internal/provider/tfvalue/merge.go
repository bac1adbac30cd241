package tfvalue

import (
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-go/tftypes"
)

// Merge returns the object prior with its attributes set from the fields of
// from, a struct or a pointer to one. Attributes with no field keep their
// values, and no unknown remains. A field of the wrong type is a bug, and panics.
//
// The API does not tell empty from absent, so a field that is zero becomes
// null, unless prior spelled it as "", 0, false, [] or {}. A pointer to zero
// is always written out.
func Merge(prior tftypes.Value, from any) tftypes.Value {
	return encode(prior, reflect.ValueOf(from))
}

// Attributes returns a copy of the parts of an object or a map, which is empty
// if the value is null or unknown.
func Attributes(value tftypes.Value) map[string]tftypes.Value {
	var parts map[string]tftypes.Value
	_ = value.As(&parts) // an unknown has none
	result := map[string]tftypes.Value{}
	maps.Copy(result, parts)
	return result
}

// Elements returns the parts of a list or a set, and none if it is null or unknown.
func Elements(value tftypes.Value) (elements []tftypes.Value) {
	_ = value.As(&elements) // an unknown has none
	return elements
}

// At returns a part of value, or a null of no type if there is no such part.
func At(value tftypes.Value, at *tftypes.AttributePath) tftypes.Value {
	if value.IsNull() {
		return tftypes.Value{}
	}
	found, _, err := tftypes.WalkAttributePath(value, at)
	if part, ok := found.(tftypes.Value); ok && err == nil {
		return part
	}
	return tftypes.Value{}
}

// Resolve returns planned with each unknown taken from actual.
func Resolve(planned, actual tftypes.Value) (tftypes.Value, error) {
	return tftypes.Transform(planned, func(at *tftypes.AttributePath, value tftypes.Value) (tftypes.Value, error) {
		if value.IsKnown() {
			return value, nil
		}
		if known := At(actual, at); !known.IsNull() {
			return known, nil
		}
		return null(value.Type()), nil
	})
}

func null(typ tftypes.Type) tftypes.Value { return tftypes.NewValue(typ, nil) }

func encode(prior tftypes.Value, from reflect.Value) tftypes.Value {
	switch from.Kind() {
	case reflect.Pointer:
		if from.IsNil() {
			return null(prior.Type())
		}
		return spell(prior, from.Elem())
	case reflect.Map, reflect.Slice:
		if from.Len() > 0 {
			return spell(prior, from)
		}
	default:
		if !from.IsZero() {
			return spell(prior, from)
		}
	}
	if spell(prior, from).Equal(prior) {
		return prior
	}
	return null(prior.Type())
}

// spell writes from out, even if it is zero.
func spell(prior tftypes.Value, from reflect.Value) tftypes.Value {
	switch typ := prior.Type().(type) {
	case tftypes.Object:
		return spellObject(typ, Attributes(prior), from)
	case tftypes.Map:
		priors, elements := Attributes(prior), map[string]tftypes.Value{}
		for key, element := range from.Seq2() {
			elements[key.String()] = spell(orNull(priors[key.String()], typ.ElementType), element)
		}
		return tftypes.NewValue(typ, elements)
	case tftypes.List:
		elements := make([]tftypes.Value, from.Len())
		copy(elements, Elements(prior))
		for i := range elements {
			elements[i] = spell(orNull(elements[i], typ.ElementType), from.Index(i))
		}
		return tftypes.NewValue(typ, elements)
	}
	switch {
	case from.Type() == reflect.TypeFor[time.Time]():
		return spellTime(prior, from.Interface().(time.Time))
	case from.CanInt():
		return tftypes.NewValue(prior.Type(), from.Int())
	case from.Kind() == reflect.String:
		return tftypes.NewValue(prior.Type(), from.String())
	default:
		return tftypes.NewValue(prior.Type(), from.Interface())
	}
}

func spellObject(typ tftypes.Object, attributes map[string]tftypes.Value, from reflect.Value) tftypes.Value {
	for name, attributeType := range typ.AttributeTypes {
		attributes[name] = orNull(attributes[name], attributeType)
	}
	for _, field := range reflect.VisibleFields(from.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if prior, ok := attributes[name]; ok {
			attributes[name] = encode(prior, from.FieldByIndex(field.Index))
		}
	}
	return tftypes.NewValue(typ, attributes)
}

// spellTime keeps the user's zone and precision for the same instant.
func spellTime(prior tftypes.Value, instant time.Time) tftypes.Value {
	var text string
	if prior.As(&text) == nil {
		if written, err := time.Parse(time.RFC3339, text); err == nil && written.Equal(instant) {
			return prior
		}
	}
	return tftypes.NewValue(tftypes.String, instant.UTC().Format(time.RFC3339Nano))
}

func orNull(value tftypes.Value, typ tftypes.Type) tftypes.Value {
	if value.Type() == nil || !value.IsKnown() {
		return null(typ)
	}
	return value
}

// FillEmpty returns value with each null list, map and boolean written out as
// empty or false, so that an expression can use it without a guard.
func FillEmpty(value tftypes.Value) (tftypes.Value, error) {
	return tftypes.Transform(value, func(_ *tftypes.AttributePath, part tftypes.Value) (tftypes.Value, error) {
		switch typ := part.Type(); {
		case !part.IsNull():
		case typ.Is(tftypes.List{}):
			return tftypes.NewValue(typ, []tftypes.Value{}), nil
		case typ.Is(tftypes.Map{}):
			return tftypes.NewValue(typ, map[string]tftypes.Value{}), nil
		case typ.Is(tftypes.Bool):
			return tftypes.NewValue(typ, false), nil
		}
		return part, nil
	})
}
