package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// A surface is all that someone could have written against, by path.
type surface map[string]part

type part struct {
	// kind is empty if it may become anything.
	kind string
	// requiredIn is the path of what cannot be written without this part.
	requiredIn string
}

// breaks lists what would stop working. Additions are no break, unless they are required.
func breaks(then, now surface) (found []string) {
	for path, was := range api.Sorted(then) {
		if is, ok := now[path]; !ok {
			found = append(found, path+" is gone")
		} else if was.kind != "" && is.kind != was.kind {
			found = append(found, fmt.Sprintf("%s was %s, and is now %s", path, was.kind, is.kind))
		}
	}
	for path, is := range api.Sorted(now) {
		if _, old := then[is.requiredIn]; old && then[path].requiredIn == "" {
			found = append(found, path+" is now required")
		}
	}
	return found
}

func keeps(t *testing.T, then, now surface) {
	t.Helper()
	t.Logf("the release has %d parts, and today has %d", len(then), len(now))
	if len(then) == 0 {
		t.Error("nothing was learned from the release")
	}
	for _, broken := range breaks(then, now) {
		t.Error(broken)
	}
}

// walk visits each value inside a decoded JSON value. element names the items of an array.
func walk(path string, value any, element func(index int) string, visit func(path string, value any)) {
	visit(path, value)
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			walk(path+"."+name, member, element, visit)
		}
	case []any:
		for i, item := range value {
			walk(path+element(i), item, element, visit)
		}
	}
}

// addFields records the name and the type of each field in a JSON value.
func (s surface) addFields(path string, value any) {
	walk(path, value, func(int) string { return "[]" }, func(path string, value any) {
		if value != nil {
			s[path] = part{kind: fmt.Sprintf("%T", value)}
		} else if _, known := s[path]; !known {
			s[path] = part{}
		}
	})
}

// keepsValues checks that JSON documents have only gained fields.
func keepsValues(t *testing.T, then, now map[string]any) {
	t.Helper()
	values := func(documents map[string]any) surface {
		s := surface{}
		for name, document := range documents {
			walk(name, document, func(i int) string { return fmt.Sprintf("[%d]", i) }, func(path string, value any) {
				switch value := value.(type) {
				case nil, map[string]any:
				case []any:
					s[path] = part{kind: fmt.Sprint("a list of ", len(value))}
				default:
					s[path] = part{kind: fmt.Sprintf("%#v", value)}
				}
			})
		}
		return s
	}
	keeps(t, values(then), values(now))
}

func TestOnlyWhatStopsOldCallersIsABreak(t *testing.T) {
	then := surface{"a": {}, "a.kept": {kind: "string", requiredIn: "a"}, "a.dropped": {}, "a.retyped": {kind: "string"}, "a.tightened": {}}
	now := surface{
		"a": {}, "a.kept": {kind: "string", requiredIn: "a"}, "a.retyped": {kind: "number"}, "a.tightened": {requiredIn: "a"},
		"a.optional": {}, "a.demanded": {requiredIn: "a"}, "b": {}, "b.needed": {requiredIn: "b"},
	}
	want := []string{"a.dropped is gone", "a.retyped was string, and is now number", "a.demanded is now required", "a.tightened is now required"}
	if got := breaks(then, now); !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}
