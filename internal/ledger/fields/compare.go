package fields

import (
	"bytes"
	"maps"
	"slices"
)

// Compare returns, in order, the selectors of the fields in which two requests
// differ, and the parts at the top that differ in a way that no selector names.
func Compare(a, b Set) (selectors, parts []string) {
	for _, name := range differing(a, b) {
		below, whole := compareParts(name, a[name], b[name])
		selectors = append(selectors, below...)
		if whole {
			parts = append(parts, name)
		}
	}
	return selectors, parts
}

// compareParts is for two fields that differ. whole is true if the selectors of
// their parts do not account for that.
func compareParts(at string, a, b Field) (selectors []string, whole bool) {
	if a.Parts == nil || b.Parts == nil {
		return nil, true
	}
	for _, name := range differing(a.Parts, b.Parts) {
		if name == rest {
			whole = true
			continue
		}
		selector := at + "." + name
		below, all := compareParts(selector, a.Parts[name], b.Parts[name])
		if all {
			below = []string{selector}
		}
		selectors = append(selectors, below...)
	}
	return selectors, whole
}

// differing returns the names that only one set has, or whose values differ.
func differing(a, b Set) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return bytes.Equal(a[name].Sum, b[name].Sum) })
}
