package fingerprint

import (
	"cmp"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// Body is a request's body, understood as far as is safe.
type Body struct {
	// JSON is nil unless the body is JSON, whatever type it claims to have.
	JSON *jsontree.Node

	data []byte
	// mediaType and encoding describe data.
	mediaType, encoding string
	shape               shape
	fields              []field
	// content is the sum of what a chunked or a streamed body carries.
	content []byte
	large
}

type shape int

const (
	opaque shape = iota
	document
	form
	sequence
	chunked
	// streamed is opaque, and large.
	streamed
)

// ParseBody never fails: what it cannot understand is compared byte for byte.
func ParseBody(header http.Header, data []byte) *Body {
	b := describedBy(header)
	b.decode(data)
	if b.encoding != "" {
		// Such a body is still compared as it was sent, since ledgers hold those sums.
		if b.encoding == "zstd" {
			plain, _ := unzstd.DecodeAll(data, nil) // a damaged one is not JSON
			b.JSON = jsontree.Parse(plain)
		}
		return b
	}
	b.JSON = jsontree.Parse(b.data)
	kind, params, err := mime.ParseMediaType(b.mediaType)
	if err != nil {
		return b
	}
	isForm := kind == "application/x-www-form-urlencoded"
	switch {
	// curl labels whatever it is given as a form.
	case b.JSON != nil && (strings.Contains(kind, "json") || isForm && len(b.JSON.Children) > 0):
		b.shape = document
	case isForm:
		b.shape, b.fields = form, parseForm(string(b.data))
	case strings.HasPrefix(kind, "multipart/"):
		b.fields = parseMultipart(b.data, params["boundary"])
		if b.fields == nil {
			return b
		}
		b.takeParts(kind, params)
	}
	b.respell(kind, params)
	return b
}

func describedBy(header http.Header) *Body {
	b := &Body{
		mediaType: strings.Join(header.Values("Content-Type"), ", "),
		encoding:  strings.ToLower(strings.Join(header.Values("Content-Encoding"), ", ")),
	}
	if b.encoding == "identity" {
		b.encoding = ""
	}
	return b
}

// takeParts is for a multipart body whose fields have been read.
func (b *Body) takeParts(kind string, params map[string]string) {
	delete(params, "boundary")
	b.shape = sequence
	if kind == "multipart/form-data" {
		b.shape = form
	}
}

// respell gives the media type its one spelling.
func (b *Body) respell(kind string, params map[string]string) {
	if b.shape != opaque && strings.EqualFold(params["charset"], "utf-8") {
		delete(params, "charset")
	}
	b.mediaType = cmp.Or(mime.FormatMediaType(kind, params), b.mediaType)
}

// Plain returns the body without its gzip or deflate encoding, if that could be undone.
// It returns nil for a large one.
func (b *Body) Plain() []byte { return b.data }

// Encoded reports whether Plain still has an encoding that could not be undone.
func (b *Body) Encoded() bool { return b.encoding != "" }

// Value returns the text of a field of a JSON body or a form, or "" unless
// there is exactly one.
func (b *Body) Value(name string) string {
	if b.shape == document {
		return b.JSON.At(strings.Split(name, ".")...).Text()
	}
	if i := b.only(name); i >= 0 {
		return b.fields[i].value
	}
	return ""
}

// only returns the place of a form's one field with a name, or -1.
func (b *Body) only(name string) int {
	named := func(f field) bool { return f.name == name }
	i := slices.IndexFunc(b.fields, named)
	if i < 0 || slices.ContainsFunc(b.fields[i+1:], named) {
		return -1
	}
	return i
}

func (b *Body) sum(h digest, ignore [][]string) {
	h.text(b.mediaType, b.encoding, strconv.Itoa(int(b.shape)))
	switch b.shape {
	case document:
		if b.JSON.Get("jsonrpc").Text() == "2.0" {
			ignore = append(ignore, []string{"params", "_meta"}, []string{"id"})
			// A notification gets no answer, so it cannot stand in for a call.
			h.text(strconv.FormatBool(b.JSON.RPCID() != nil))
		}
		h.json(b.JSON, ignore)
	case form:
		h.form(b.fields, func(name string) bool {
			steps := formSteps(name)
			return slices.ContainsFunc(ignore, func(path []string) bool { return covers(path, steps) })
		})
	case sequence:
		h.fields(b.fields)
	case chunked, streamed:
		h.bytes(b.content)
	default:
		h.bytes(b.data)
	}
}

// covers reports whether a selector's path leads to steps, or to its parent.
func covers(path, steps []string) bool {
	return len(path) <= len(steps) && slices.EqualFunc(path, steps[:len(path)], func(p, s string) bool { return p == "*" || p == s })
}

func (d digest) json(n *jsontree.Node, ignore [][]string) {
	d.text(string(rune(n.Kind)))
	if n.Kind == jsontree.String || n.Kind == jsontree.Literal {
		d.text(n.Text())
		return
	}
	children := n.Children
	if n.Kind == jsontree.Object {
		children = slices.Clone(children)
		slices.SortStableFunc(children, func(a, b *jsontree.Node) int { return strings.Compare(a.Name, b.Name) })
	}
	for i, child := range children {
		name := child.Name
		if n.Kind == jsontree.Array {
			name = strconv.Itoa(i)
		}
		if below, dropped := descend(ignore, name); !dropped {
			d.text("+", name)
			d.json(child, below)
		}
	}
	d.text("")
}

// descend returns the paths that go on below a member, or that one ends at it.
func descend(paths [][]string, name string) (below [][]string, ends bool) {
	for _, path := range paths {
		if path[0] != name && path[0] != "*" {
			continue
		}
		if len(path) == 1 {
			return nil, true
		}
		below = append(below, path[1:])
	}
	return below, false
}
