package fingerprint

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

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
	parts := make([]string, len(selectors))
	for i, s := range selectors {
		values := r.values(s)
		if len(values) != 1 || values[0] == "" {
			return "", fmt.Errorf("exactly one value for %s", s)
		}
		if !plainValue.MatchString(values[0]) {
			values[0] = strconv.Quote(values[0])
		}
		parts[i] = s.String() + "=" + values[0]
	}
	slices.Sort(parts)
	return strings.Join(parts, " "), nil
}

func (r *Request) values(s api.Selector) (values []string) {
	fields := r.Body.fields
	switch {
	case s.Part == api.PartHeader:
		return slices.Clone(r.Header.Values(s.Name))
	case s.Part == api.PartPath && r.PathValue != nil:
		return []string{r.PathValue(s.Name)}
	case s.Part == api.PartQuery:
		fields = parseForm(r.URL.RawQuery)
	case r.Body.JSON != nil:
		return []string{keyText(r.Body.JSON.At(s.Steps()...))}
	}
	for _, f := range fields {
		if f.name == s.Name || slices.Equal(formSteps(f.name), s.Steps()) {
			values = append(values, f.value)
		}
	}
	return values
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
