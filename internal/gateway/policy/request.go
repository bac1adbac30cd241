package policy

import (
	"mime"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// request is what a preset looks at.
type request struct {
	*http.Request
	// method is the request's own, or one that overrides it.
	method string
	// body is nil if it has not been read.
	body *fingerprint.Body
}

func (q request) safe() bool {
	return q.method == http.MethodGet || q.method == http.MethodHead || q.method == http.MethodOptions
}

// hasBody can be asked before the body is read. Over HTTP/2, a body may have no header to announce it.
func (q request) hasBody() bool {
	length := q.Header.Get("Content-Length")
	return q.ContentLength != 0 || length != "" && length != "0" || len(q.TransferEncoding) > 0
}

// json returns nil for a body that has not been read, or is not JSON.
func (q request) json() *jsontree.Node {
	if q.body == nil {
		return nil
	}
	return q.body.JSON
}

func (q request) mediaType() string {
	kind, _, _ := mime.ParseMediaType(strings.Join(q.Header.Values("Content-Type"), ", ")) // a bad one is none
	return kind
}

// at reports whether the path is spelt exactly as one of some.
func (q request) at(paths *regexp.Regexp) bool { return paths.MatchString(q.URL.EscapedPath()) }

// loosePath is the path as the most forgiving service would take it.
func (q request) loosePath() string { return strings.ToLower(path.Clean("/" + q.URL.Path)) }

// paths compiles expressions for whole paths, in which {} is one segment or a part of one.
func paths(expressions ...string) *regexp.Regexp {
	return regexp.MustCompile("^(?:" + strings.ReplaceAll(strings.Join(expressions, "|"), "{}", "[^/]+") + ")$")
}

var randomUUID = regexp.MustCompile(`^(?i)[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)

// random returns those of some fields that hold a random UUID, as an SDK makes for
// each call. A token that its caller chose, such as "order-7", tells two writes apart.
func (q request) random(fields []api.Selector) []api.Selector {
	query := q.URL.Query()
	return slices.DeleteFunc(slices.Clone(fields), func(s api.Selector) bool {
		value := q.body.Value(s.Name)
		switch s.Part {
		case api.PartHeader:
			value = strings.Join(q.Header.Values(s.Name), ",")
		case api.PartQuery:
			value = strings.Join(query[s.Name], ",")
		}
		return !randomUUID.MatchString(value)
	})
}
