package fingerprint

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger/fields"
)

const (
	// A JSON value that is deeper than this, or has more members, is one field.
	maxFieldDepth   = 6
	maxFieldMembers = 256
	// maxJSONFields is more than Trim keeps. It spares a large body the making of the rest.
	maxJSONFields = 512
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
	for _, name := range r.HeaderNames(ignore) {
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
		return jsonField(b.JSON, manner, ignore, toOpen(b.JSON))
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

// toOpen returns the values that are worth splitting into fields, from the top down.
func toOpen(root *jsontree.Node) map[*jsontree.Node]bool {
	open, level, left := map[*jsontree.Node]bool{}, []*jsontree.Node{root}, maxJSONFields
	for range maxFieldDepth {
		var next []*jsontree.Node
		for _, n := range level {
			if len(n.Children) <= min(left, maxFieldMembers) {
				open[n], next, left = true, append(next, n.Children...), left-len(n.Children)
			}
		}
		level = next
	}
	return open
}

// jsonField gives a value the same sum whether or not it is open.
func jsonField(n *jsontree.Node, manner string, ignore [][]string, open map[*jsontree.Node]bool) fields.Field {
	manner += string(rune(n.Kind))
	if n.Kind == jsontree.String || n.Kind == jsontree.Literal {
		return fields.Of(manner, n.Text())
	}
	var parts fields.Set
	if open[n] {
		parts = fields.Set{}
	}
	sums := make([]byte, 0, 16*len(n.Children))
	for i, child := range inOrder(n) {
		name := child.Name
		if n.Kind == jsontree.Array {
			name = strconv.Itoa(i)
		}
		below, dropped := descend(ignore, name)
		if dropped {
			continue
		}
		f := jsonField(child, "", below, open)
		sums = append(append(binary.AppendUvarint(sums, uint64(len(name))), name...), f.Sum...)
		switch {
		case parts == nil:
		case strings.Contains(name, "."): // a selector would take it for two steps
			parts.AddUnnamed(name, f)
		default:
			parts.Add(name, f)
		}
	}
	whole := fields.Of([]byte(manner), sums)
	if parts != nil {
		whole.Parts = fields.Group(manner, parts).Parts
	}
	return whole
}

// inOrder returns an array's elements, or an object's members by name.
func inOrder(n *jsontree.Node) []*jsontree.Node {
	if n.Kind == jsontree.Array {
		return n.Children
	}
	members := slices.Clone(n.Children)
	slices.SortStableFunc(members, func(a, b *jsontree.Node) int { return strings.Compare(a.Name, b.Name) })
	return members
}

// Readable returns the body with its compression undone. If that could not be done,
// it returns nothing, since nobody could tell what is in it. Of a large one it returns the start.
func (b *Body) Readable() (data []byte, whole bool) {
	switch {
	case b.Large():
		return b.start, false
	case b.encoding == "":
		return b.data, true
	case b.JSON != nil:
		return b.JSON.Raw, true
	}
	return nil, false
}
