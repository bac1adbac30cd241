package api

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
)

// FieldError is one invalid part of a request. Path is written as in
// Terraform: egress["pay"].routes[0].method.
type FieldError struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

// Validator collects every fault in a request. Its zero value is ready.
type Validator struct{ fields []FieldError }

// Addf records a fault.
func (v *Validator) Addf(path, format string, args ...any) {
	v.fields = append(v.fields, FieldError{Path: path, Message: fmt.Sprintf(format, args...)})
}

// Nest records the faults in err, which may be nil, as being under path.
func (v *Validator) Nest(path string, err error) {
	if err == nil {
		return
	}
	p, ok := errors.AsType[*Problem](err)
	if !ok || len(p.Fields) == 0 {
		v.Addf(path, "%v", err)
		return
	}
	for _, f := range p.Fields {
		v.Addf(strings.Trim(path+"."+f.Path, "."), "%s", f.Message)
	}
}

// Err returns a Problem that lists the faults, or nil if there are none.
func (v *Validator) Err() error {
	if len(v.fields) == 0 {
		return nil
	}
	lines := make([]string, len(v.fields))
	for i, f := range v.fields {
		lines[i] = strings.TrimPrefix(f.Path+": "+f.Message, ": ")
	}
	p := Errorf(CodeInvalid, "%s", strings.Join(lines, "; "))
	p.Fields = v.fields
	return p
}

// OneOf records a fault unless value is empty or one of allowed.
func OneOf[T ~string](v *Validator, path string, value T, allowed ...T) {
	if value != "" && !slices.Contains(allowed, value) {
		v.Addf(path, "%q is not one of %q", value, allowed)
	}
}

// Key is the path of a map's element.
func Key(path, key string) string { return fmt.Sprintf("%s[%q]", path, key) }

// Index is the path of a list's element.
func Index(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

// Sorted ranges over m in key order.
func Sorted[K cmp.Ordered, V any](m map[K]V) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, k := range slices.Sorted(maps.Keys(m)) {
			if !yield(k, m[k]) {
				return
			}
		}
	}
}

func deref[T any](p *T) (value T) {
	Set(&value, p)
	return value
}
