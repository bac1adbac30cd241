package server

import (
	"fmt"
	"net/http"
	"strings"
)

// guardedMux takes only routes that said what they need of a caller, so none
// can be added that skips authorization or is missing from the OpenAPI document.
type guardedMux struct {
	mux      *http.ServeMux
	declared map[string]bool
}

func newGuardedMux(notFound http.HandlerFunc) *guardedMux {
	g := &guardedMux{mux: http.NewServeMux(), declared: map[string]bool{}}
	g.mux.Handle("/", notFound)
	return g
}

// declare admits a pattern, in which the method "*" is what ServeMux spells with none.
func (g *guardedMux) declare(pattern string) { g.declared[strings.TrimPrefix(pattern, "*")] = true }

func (g *guardedMux) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	if !g.declared[pattern] && !strings.HasPrefix(pattern, "GET "+openAPIPath) {
		panic(fmt.Sprintf("route %q did not come from server.operation", pattern))
	}
	g.mux.HandleFunc(pattern, handler)
}

// route returns the pattern that will serve a request, which holds none of the caller's text.
func (g *guardedMux) route(r *http.Request) string {
	if _, pattern := g.mux.Handler(r); g.declared[pattern] {
		return strings.TrimSpace(pattern)
	}
	return "other request"
}

func (g *guardedMux) ServeHTTP(w http.ResponseWriter, r *http.Request) { g.mux.ServeHTTP(w, r) }
