package fingerprint

import (
	"crypto/sha256"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger/fields"
)

// A JSON value that is deeper than this, or has more members, is one field.
const (
	maxFieldDepth   = 6
	maxFieldMembers = 256
)

// Fields returns what Sum covers besides the method, origin and path, field by
// field, so that a hold can say why two fingerprints differ.
func (r *Request) Fields(ignore []api.Selector) fields.Set {
	query := fields.Set{}
	skipQuery := namesIn(ignore, api.PartQuery)
	for _, f := range parseForm(r.URL.RawQuery) {
		if !volatileQuery(f.name) && !slices.Contains(skipQuery, f.name) {
			f.addTo(query, f.name)
		}
	}
	header := fields.Set{}
	for _, name := range r.headerNames(ignore) {
		header.Add(strings.ToLower(name), fields.Of(strings.Join(r.Header[name], ", ")))
	}
	return fields.Set{
		"credential":   fields.Of(r.Credential),
		api.PartQuery:  fields.Group("", query),
		api.PartHeader: fields.Group("", header),
		api.PartBody:   r.Body.asField(bodyPaths(ignore)),
	}.Trim(fields.MaxBytes)
}

// asField must pass over the same fields as sum does.
func (b *Body) asField(ignore [][]string) fields.Field {
	switch b.shape {
	case document:
		manner := b.mediaType
		if b.JSON.Get("jsonrpc").Text() == "2.0" {
			ignore = append(ignore, []string{"params", "_meta"}, []string{"id"})
			manner += " " + strconv.FormatBool(b.JSON.RPCID() != nil)
		}
		return jsonField(b.JSON, manner, ignore, maxFieldDepth)
	case form:
		parts := fields.Set{}
		for _, f := range b.fields {
			steps := formSteps(f.name)
			if !slices.ContainsFunc(ignore, func(path []string) bool { return covers(path, steps) }) {
				f.addTo(parts, strings.Join(steps, "."))
			}
		}
		return fields.Group(b.mediaType, parts)
	}
	h := digest{sha256.New()}
	b.sum(h, nil)
	return fields.Of(h.Sum(nil))
}

// addTo does not name a field that has no value, since its name may be the data. That is
// how a bare word or base64 parses, and curl and wget label whatever they send as a form.
func (f field) addTo(set fields.Set, name string) {
	add := set.Add
	if strings.Trim(f.value, "=") == "" {
		add = set.AddUnnamed
	}
	add(name, fields.Of(f.name, f.value, f.manner))
}

func jsonField(n *jsontree.Node, manner string, ignore [][]string, depth int) fields.Field {
	if n.Kind == jsontree.String || n.Kind == jsontree.Literal || depth == 0 || len(n.Children) > maxFieldMembers {
		h := digest{sha256.New()}
		h.json(n, ignore)
		return fields.Of([]byte(manner), h.Sum(nil))
	}
	parts := fields.Set{}
	for i, child := range n.Children {
		name := child.Name
		if n.Kind == jsontree.Array {
			name = strconv.Itoa(i)
		}
		switch below, dropped := descend(ignore, name); {
		case dropped:
		case strings.Contains(name, "."): // a selector would take it for two steps
			parts.AddUnnamed(name, jsonField(child, "", below, 0))
		default:
			parts.Add(name, jsonField(child, "", below, depth-1))
		}
	}
	return fields.Group(string(rune(n.Kind))+manner, parts)
}

// Readable returns the body with its compression undone. If that could not be done,
// it returns nothing, since nobody could tell what is in it.
func (b *Body) Readable() (data []byte, ok bool) {
	switch {
	case b.encoding == "":
		return b.data, true
	case b.JSON != nil:
		return b.JSON.Raw, true
	}
	return nil, false
}
