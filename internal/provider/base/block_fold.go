package base

import (
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/tfvalue"
)

// usedIn reports whether a resource has such blocks, or may come to.
func (b Block) usedIn(resource tftypes.Value) bool {
	set := tfvalue.Attributes(resource)[b.Name]
	return !set.IsNull() && (!set.IsKnown() || len(tfvalue.Elements(set)) > 0)
}

func (b Block) keyOf(element tftypes.Value) (key string, known bool) {
	value := tfvalue.Attributes(element)[b.Key]
	if value.IsNull() || value.As(&key) != nil {
		return "", false
	}
	return key, true
}

// fold moves a resource's blocks into their attributes.
func (bs blocks) fold(resource tftypes.Value) tftypes.Value {
	for _, b := range bs {
		if b.usedIn(resource) {
			parts := tfvalue.Attributes(resource)
			resource = b.set(resource, b.asAttribute(parts[b.Name], parts[b.Attribute].Type()), blank(parts[b.Name].Type()))
		}
	}
	return resource
}

// unfold gives a folded resource the blocks that like uses.
func (bs blocks) unfold(resource, like tftypes.Value) tftypes.Value {
	for _, b := range bs {
		if b.usedIn(like) && !resource.IsNull() {
			parts := tfvalue.Attributes(resource)
			resource = b.set(resource, blank(parts[b.Attribute].Type()), b.asBlocks(parts[b.Attribute], parts[b.Name].Type().(tftypes.Set)))
		}
	}
	return resource
}

func (b Block) set(resource, attribute, set tftypes.Value) tftypes.Value {
	parts := tfvalue.Attributes(resource)
	parts[b.Attribute], parts[b.Name] = attribute, set
	return tftypes.NewValue(resource.Type(), parts)
}

// asAttribute is unknown until the blocks and their keys are known.
func (b Block) asAttribute(set tftypes.Value, typ tftypes.Type) tftypes.Value {
	unknown := tftypes.NewValue(typ, tftypes.UnknownValue)
	if !set.IsKnown() {
		return unknown
	}
	if b.Key == "" {
		return reshape(tfvalue.Elements(set)[0], typ)
	}
	byKey := map[string]tftypes.Value{}
	for _, element := range tfvalue.Elements(set) {
		key, known := b.keyOf(element)
		if !known {
			return unknown
		}
		byKey[key] = reshape(element, typ.(tftypes.Map).ElementType)
	}
	return tftypes.NewValue(typ, byKey)
}

func (b Block) asBlocks(attribute tftypes.Value, typ tftypes.Set) tftypes.Value {
	elements := []tftypes.Value{}
	if b.Key != "" {
		for key, element := range tfvalue.Attributes(attribute) {
			parts := tfvalue.Attributes(reshape(element, typ.ElementType))
			parts[b.Key] = tftypes.NewValue(tftypes.String, key)
			elements = append(elements, tftypes.NewValue(typ.ElementType, parts))
		}
	} else if !attribute.IsNull() {
		elements = append(elements, reshape(attribute, typ.ElementType))
	}
	return tftypes.NewValue(typ, elements)
}

// reshape turns a block into its attribute's object, or back.
func reshape(value tftypes.Value, typ tftypes.Type) tftypes.Value {
	switch {
	case value.IsNull():
		return tftypes.NewValue(typ, nil)
	case !value.IsKnown():
		return tftypes.NewValue(typ, tftypes.UnknownValue)
	}
	switch typ := typ.(type) {
	case tftypes.List:
		elements := []tftypes.Value{}
		for _, element := range tfvalue.Elements(value) {
			elements = append(elements, reshape(element, typ.ElementType))
		}
		return tftypes.NewValue(typ, elements)
	case tftypes.Object:
		from, parts := tfvalue.Attributes(value), map[string]tftypes.Value{}
		for name, partType := range typ.AttributeTypes {
			parts[name] = reshapePart(from, name, partType)
		}
		return tftypes.NewValue(typ, parts)
	}
	return value
}

// reshapePart minds that a list of objects has another name as blocks, and that
// with no elements it is null in one form and empty in the other.
func reshapePart(from map[string]tftypes.Value, name string, typ tftypes.Type) tftypes.Value {
	if part, ok := from[name]; ok {
		return reshape(part, typ)
	}
	if list, ok := from[name+"s"]; ok && list.IsNull() {
		return tftypes.NewValue(typ, []tftypes.Value{})
	} else if ok {
		return reshape(list, typ)
	}
	if list := from[singular(name)]; !list.IsKnown() || len(tfvalue.Elements(list)) > 0 {
		return reshape(list, typ)
	}
	return tftypes.NewValue(typ, nil)
}

// blank is an attribute or a set of blocks that was left out.
func blank(typ tftypes.Type) tftypes.Value {
	switch typ.(type) {
	case tftypes.Map:
		return tftypes.NewValue(typ, map[string]tftypes.Value{})
	case tftypes.Set:
		return tftypes.NewValue(typ, []tftypes.Value{})
	}
	return tftypes.NewValue(typ, nil)
}
