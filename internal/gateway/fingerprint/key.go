package fingerprint

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

var (
	plainValue   = regexp.MustCompile(`^[A-Za-z0-9._:/@+-]+$`)
	zeroFraction = regexp.MustCompile(`\.0+$`)
)

// Key returns the declared key that selectors name, as text such as
// body.invoice=INV-7. It fails if a field is absent, empty or given twice.
//
// Unlike a fingerprint, a key errs towards equality: 7, 7.0 and "7" are one.
func (r *Request) Key(selectors []api.Selector) (string, error) {
	return FormatKey(selectors, func(s api.Selector) (values []string) {
		for _, f := range r.find(s, keyText) {
			values = append(values, f.value)
		}
		return values
	})
}

// FormatKey is Key for any protocol. valuesOf returns each value of a field.
func FormatKey(selectors []api.Selector, valuesOf func(api.Selector) []string) (string, error) {
	parts := make([]string, len(selectors))
	for i, s := range selectors {
		values := valuesOf(s)
		if len(values) != 1 || values[0] == "" {
			return "", fmt.Errorf("exactly one value for %s", s)
		}
		value := values[0]
		if !plainValue.MatchString(value) {
			value = strconv.Quote(value)
		}
		parts[i] = s.String() + "=" + value
	}
	slices.Sort(parts)
	return strings.Join(parts, " "), nil
}

// Text returns a field as upstream reads it, or "" unless it has exactly one
// value, which is text, a number, true or false.
func (r *Request) Text(s api.Selector) string {
	found := r.find(s, scalarText)
	if len(found) != 1 || found[0].manner == mannerUnescaped || !utf8.ValidString(found[0].value) {
		return ""
	}
	return found[0].value
}

func scalarText(n *jsontree.Node) string {
	if n.Is(jsontree.String) || n.Is(jsontree.Literal) && n.Text() != "null" {
		return n.Text()
	}
	return ""
}

// find returns each value of a field. text spells one that is in JSON.
func (r *Request) find(s api.Selector, text func(*jsontree.Node) string) (found []field) {
	fields := r.Body.fields
	switch {
	case s.Part == api.PartHeader:
		for _, value := range r.Header.Values(s.Name) {
			found = append(found, field{value: value})
		}
		return found
	case s.Part == api.PartPath && r.PathValue != nil:
		return []field{{value: r.PathValue(s.Name)}}
	case s.Part == api.PartQuery:
		fields = parseForm(r.URL.RawQuery)
	case r.Body.JSON != nil:
		return []field{{value: text(r.Body.JSON.At(s.Steps()...))}}
	}
	for _, f := range fields {
		if f.name == s.Name || slices.Equal(formSteps(f.name), s.Steps()) {
			found = append(found, f)
		}
	}
	return found
}

func keyText(n *jsontree.Node) string {
	switch {
	case n == nil || string(n.Raw) == "null":
		return ""
	case n.Kind == jsontree.Literal:
		return zeroFraction.ReplaceAllString(n.Text(), "")
	case n.Kind == jsontree.String:
		return n.Text()
	}
	h := digest{sha256.New()}
	h.json(n, nil)
	return fmt.Sprintf("sha256:%x", h.Sum(nil))
}
