// Package fields tells where two requests differ, from digests of their fields.
//
// A protocol describes a request as a tree. The way down to a field, joined by dots,
// is its selector: "body", then "invoice", is body.invoice. Any branch may be cut
// off to save room, and a difference within it is then put down to the branch.
// It is only for explanations: no decision rests on it.
package fields

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	// MaxBytes is about the most that a request's fields may take, which is some 250 of them.
	MaxBytes = 8 << 10

	sumBytes     = 6
	maxNameBytes = 64
	// fieldBytes is about what a field takes when it is stored, besides its name.
	fieldBytes = 20
	// rest names the part of a group that stands for all in it that has no name.
	rest = ""
)

// Field is the digest of a value, and of its parts if it has any.
type Field struct {
	Sum   []byte `json:"sum"`
	Parts Set    `json:"parts,omitempty"`
}

// Set has fields by name. A request's own has the first steps of selectors, such
// as "header" and "body".
type Set map[string]Field

// Of returns a field that has no parts. It is equal to another if all their values are.
func Of[T string | []byte](values ...T) Field {
	var size [binary.MaxVarintLen64]byte
	h := sha256.New()
	for _, value := range values {
		h.Write(binary.AppendUvarint(size[:0], uint64(len(value))))
		h.Write([]byte(value))
	}
	return Field{Sum: h.Sum(nil)[:sumBytes]}
}

// Add adds a field. Several under one name become one, in which their order counts.
func (s Set) Add(name string, f Field) {
	if earlier, repeated := s[name]; repeated {
		f = Of(earlier.Sum, f.Sum)
	}
	s[name] = f
}

// AddUnnamed adds a field that a selector with its name would not reach.
func (s Set) AddUnnamed(name string, f Field) { s.Add(" "+name, f) }

// Group returns a field that is made of parts. manner is whatever else sets it
// apart, such as its type. A part whose name is not plain counts only towards the whole.
func Group(manner string, parts Set) Field {
	named, whole, unnamed := Set{}, [][]byte{[]byte(manner)}, [][]byte{[]byte(manner)}
	for name, f := range api.Sorted(parts) {
		whole = append(whole, []byte(name), f.Sum)
		if plain(name) {
			named[strings.Clone(name)] = f // it may be a slice of a whole body
		} else {
			unnamed = append(unnamed, []byte(name), f.Sum)
		}
	}
	named[rest] = Of(unnamed...)
	return Field{Sum: Of(whole...).Sum, Parts: named}
}

// plain reports whether a name can go as it is into a selector, a quoted string of
// Terraform's, and a sentence for another guest's model.
func plain(name string) bool {
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-.$@:[]", r)
	}
	return len(name) <= maxNameBytes && !strings.ContainsFunc(name, odd) && !slices.Contains(strings.Split(name, "."), "")
}

// Trim returns a copy whose parts take about budget bytes at most. It keeps the
// upper levels first, and either all of a field's parts or none.
func (s Set) Trim(budget int) Set {
	top := maps.Clone(s)
	for queue := []Set{top}; len(queue) > 0; queue = queue[1:] {
		for name, f := range api.Sorted(queue[0]) {
			kept := Field{Sum: f.Sum}
			if cost := f.Parts.bytes(); cost > 0 && cost <= budget {
				kept.Parts, budget = maps.Clone(f.Parts), budget-cost
				queue = append(queue, kept.Parts)
			}
			queue[0][name] = kept
		}
	}
	return top
}

func (s Set) bytes() (total int) {
	for name := range s {
		total += fieldBytes + len(name)
	}
	return total
}
