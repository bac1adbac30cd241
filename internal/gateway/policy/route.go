package policy

import (
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// route is a handler only so that ServeMux will do the matching.
type route struct {
	api.Route
	key, ignore []api.Selector
	// scope is the route's path, whatever its wildcards are called.
	scope string
}

var wildcardName = regexp.MustCompile(`\{[^}.$]+`)

func compileRoute(given api.Route) *route {
	return &route{
		Route: given, key: selectors(given.Key...), ignore: selectors(given.Ignore...),
		scope: wildcardName.ReplaceAllString(given.Path, "{"),
	}
}

func selectors(texts ...string) (parsed []api.Selector) {
	for _, text := range texts {
		s, _ := api.ParseSelector(text) // the rule has been validated
		parsed = append(parsed, s)
	}
	return parsed
}

// match takes the place of a ResponseWriter, to learn which route was chosen.
type match struct {
	route     *route
	pathValue func(string) string
	status    int
}

func (*match) Header() http.Header         { return http.Header{} }
func (*match) Write(p []byte) (int, error) { return len(p), nil }
func (m *match) WriteHeader(status int)    { m.status = status }

func (r *route) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	*w.(*match) = match{route: r, pathValue: req.PathValue}
}

func (r *Rule) lookUp(method, escapedPath string) (m match) {
	plain, _ := url.PathUnescape(escapedPath) // it came from a parsed URL
	r.routes.ServeHTTP(&m, &http.Request{Method: method, URL: &url.URL{Path: plain, RawPath: escapedPath}})
	// ServeMux redirects /tree to /tree/.
	if m.status/100 == 3 && !strings.HasSuffix(escapedPath, "/") {
		return r.lookUp(method, escapedPath+"/")
	}
	return m
}

// findRoute matches a path as ServeMux would. Services differ over doubled,
// escaped and final slashes, so another spelling of a path cannot slip past a
// route that denies it or gives it a key; nor can it gain a route that reads.
func (r *Rule) findRoute(method string, u *url.URL) match {
	if len(r.Routes) == 0 {
		return match{}
	}
	escaped := path.Clean("/" + u.EscapedPath())
	if strings.HasSuffix(u.EscapedPath(), "/") && escaped != "/" {
		escaped += "/"
	}
	exact := r.lookUp(method, escaped)
	loose := r.lookUp(method, (&url.URL{Path: path.Clean("/" + u.Path)}).EscapedPath())
	switch {
	case loose.route == nil || loose.route.TreatAs == api.TreatAsRead:
		return exact
	case exact.route == nil:
		return loose
	}
	// Of two matches, the longer pattern names this path, and the other is a catch-all.
	if stricter := loose.route.TreatAs == api.TreatAsDeny || len(loose.route.key) > 0; stricter &&
		exact.route.TreatAs != api.TreatAsDeny && strings.HasPrefix(loose.route.scope, strings.TrimSuffix(exact.route.scope, "{...}")) {
		return loose
	}
	return exact
}
