package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

func (v *Validator) egressRoutes(r EgressRule) {
	if len(r.Routes) > MaxRuleRoutes {
		v.Addf("routes", "has %d entries, and the limit is %d", len(r.Routes), MaxRuleRoutes)
		return
	}
	// Routes for different operations may share a method and path.
	byOperation := map[string]*http.ServeMux{}
	for i, route := range r.Routes {
		path := Index("routes", i)
		OneOf(v, path+".treat_as", route.TreatAs, TreatAsWrite, TreatAsRead, TreatAsDeny, TreatAsApprove)
		v.routeFields(path, route, r.Mode)
		v.routeOperation(path+".operation", route, r)
		v.routeReconcile(path+".reconcile", route, r)
		if route.Method != "" && (!httpTokenPattern.MatchString(route.Method) || route.Method == "*") {
			v.Addf(path+".method", `%q is not a method such as "POST": leave it out to match every method`, route.Method)
			continue
		}
		if !strings.HasPrefix(route.Path, "/") || strings.ContainsAny(route.Path, "? \t") {
			v.Addf(path+".path", `%q is not a path such as "/v1/orders/{id}", with no query`, route.Path)
			continue
		}
		if byOperation[route.Operation] == nil {
			byOperation[route.Operation] = http.NewServeMux()
		}
		if err := registerRoutes(http.NewServeMux(), route); err != nil {
			v.Addf(path+".path", "%v", err)
		} else if registerRoutes(byOperation[route.Operation], route) != nil {
			other := slices.IndexFunc(r.Routes[:i], func(earlier Route) bool {
				return earlier.Operation == route.Operation &&
					registerRoutes(http.NewServeMux(), earlier) == nil && registerRoutes(http.NewServeMux(), earlier, route) != nil
			})
			v.Addf(path+".path", "%q overlaps routes[%d], and neither is more specific: narrow one of them", route.Pattern(), other)
		}
	}
}

// registerRoutes turns ServeMux's panic, its only report of a bad pattern,
// into an error.
func registerRoutes(mux *http.ServeMux, routes ...Route) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	for _, route := range routes {
		mux.Handle(route.Pattern(), http.NotFoundHandler())
	}
	return nil
}

func (r Route) hasWildcard(name string) bool {
	return strings.Contains(r.Path, "{"+name+"}") || strings.Contains(r.Path, "{"+name+"...}")
}

func (v *Validator) routeFields(path string, route Route, mode string) {
	v.Nest(path+".key_window", route.KeyWindow.Validate())
	switch {
	case len(route.Key) == 0 && route.KeyWindow != "":
		v.Addf(path+".key_window", "needs a key")
	case len(route.Key) > 0 && (route.TreatAs == TreatAsRead || route.TreatAs == TreatAsDeny):
		v.Addf(path+".key", "only a write can have a key")
	case len(route.Key) > 0 && mode == ModeUnrecorded:
		v.Addf(path+".key", "an unrecorded rule has no ledger to enforce a key: remove it, or change mode")
	}
	for i, text := range route.Key {
		s, err := ParseSelector(text)
		switch at := Index(path+".key", i); {
		case err != nil:
			v.Nest(at, err)
		case slices.Contains(s.Steps(), "*"):
			v.Addf(at, "%q names many fields, and a key needs one", text)
		case s.Part == PartPath && !route.hasWildcard(s.Name):
			v.Addf(at, "the route's path has no {%s}", s.Name)
		}
	}
	for i, text := range route.Ignore {
		s, err := ParseSelector(text)
		switch at := Index(path+".ignore", i); {
		case err != nil:
			v.Nest(at, err)
		case s.Part == PartPath:
			v.Addf(at, "a part of the path cannot be ignored")
		case slices.Contains(route.Key, text):
			v.Addf(at, "%q is part of the key, so it cannot be ignored", text)
		}
	}
}
