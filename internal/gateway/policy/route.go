package policy

import (
	"cmp"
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

// routeTable has a rule's routes by their operation. Those with none are under "".
type routeTable map[string]*http.ServeMux

func compileRoutes(given []api.Route) routeTable {
	table := routeTable{}
	for _, route := range given {
		if table[route.Operation] == nil {
			table[route.Operation] = http.NewServeMux()
		}
		table[route.Operation].Handle(route.Pattern(), compileRoute(route))
	}
	return table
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
	// needsPost is true if the route gives POSTs a key or has them approved, and the request is not one.
	// It is denied, since the ledger keeps each method's keys apart.
	needsPost bool
}

// is reports whether a route matched, and has one of the values of TreatAs.
func (m match) is(treatAs string) bool {
	if m.needsPost {
		return treatAs == api.TreatAsDeny
	}
	return m.route != nil && (cmp.Or(m.route.TreatAs, api.TreatAsWrite) == treatAs || treatAs == api.TreatAsWrite && m.route.approves())
}

func (r *route) approves() bool { return r.TreatAs == api.TreatAsApprove }

// guards reports whether a write must not get past the route by looking like another.
func (r *route) guards() bool { return len(r.key) > 0 || r.approves() }

func (*match) Header() http.Header         { return http.Header{} }
func (*match) Write(p []byte) (int, error) { return len(p), nil }
func (m *match) WriteHeader(status int)    { m.status = status }

func (r *route) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	*w.(*match) = match{route: r, pathValue: req.PathValue}
}

func lookUp(routes *http.ServeMux, method, escapedPath string) (m match) {
	plain, _ := url.PathUnescape(escapedPath) // it came from a parsed URL
	routes.ServeHTTP(&m, &http.Request{Method: method, URL: &url.URL{Path: plain, RawPath: escapedPath}})
	// ServeMux redirects /tree to /tree/.
	if m.status/100 == 3 && !strings.HasSuffix(escapedPath, "/") {
		return lookUp(routes, method, escapedPath+"/")
	}
	return m
}

// find matches a path as ServeMux would. Services differ over doubled,
// escaped and final slashes, so another spelling of a path cannot slip past a
// route that denies or guards it; nor can it gain a route that reads.
func (t routeTable) find(operation, method string, u *url.URL) match {
	routes := t[operation]
	if routes == nil {
		return match{}
	}
	escaped := path.Clean("/" + u.EscapedPath())
	if strings.HasSuffix(u.EscapedPath(), "/") && escaped != "/" {
		escaped += "/"
	}
	exact := lookUp(routes, method, escaped)
	loose := lookUp(routes, method, (&url.URL{Path: path.Clean("/" + u.Path)}).EscapedPath())
	switch {
	case loose.route == nil || loose.route.TreatAs == api.TreatAsRead:
		return exact
	case exact.route == nil:
		return loose
	}
	// Of two matches, the longer pattern names this path, and the other is a catch-all.
	if stricter := loose.route.TreatAs == api.TreatAsDeny || loose.route.guards(); stricter && (!exact.route.approves() || loose.route.TreatAs == api.TreatAsDeny || loose.route.approves()) &&
		exact.route.TreatAs != api.TreatAsDeny && strings.HasPrefix(loose.route.scope, strings.TrimSuffix(exact.route.scope, "{...}")) {
		return loose
	}
	return exact
}

// findAnyMethod is find for a call that is usually a POST, and that its service runs
// whatever the method. Only a route that names another method outranks a limit on POSTs.
func (t routeTable) findAnyMethod(operation, method string, u *url.URL) match {
	m := t.find(operation, method, u)
	if method == http.MethodPost || m.is(api.TreatAsDeny) || m.route != nil && m.route.Method != "" {
		return m
	}
	switch posted := t.find(operation, http.MethodPost, u); {
	case posted.is(api.TreatAsDeny):
		return posted
	case posted.route != m.route && posted.route != nil && posted.route.guards():
		return match{route: posted.route, needsPost: true}
	}
	return m
}

// operationsAt returns each operation's route for a method and path. plain is the
// route that applies to all other operations.
func (t routeTable) operationsAt(method string, u *url.URL, plain match) map[string]match {
	found := map[string]match{}
	for operation := range t {
		if operation == "" {
			continue
		}
		m := t.findAnyMethod(operation, method, u)
		if m.route != nil && (!plain.is(api.TreatAsDeny) || m.route.narrowness() >= plain.route.narrowness()) {
			found[operation] = m
		}
	}
	return found
}

// narrowness is greater for a path that matches only some of what another does.
func (r *route) narrowness() (n int) {
	for segment := range strings.SplitSeq(r.scope, "/") {
		switch segment {
		case "", "{...}":
		case "{}":
			n++
		default:
			n += 2
		}
	}
	return n
}
