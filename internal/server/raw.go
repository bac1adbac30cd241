package server

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// raw describes a route that huma cannot express: a stream, an upgrade or a proxy.
type raw struct {
	// pattern is as for route. The method "*" stands for every method.
	pattern              string
	need                 access.Need
	id, summary, details string
	status               int
	// query holds each parameter's description.
	query map[string]string
	// takes and gives are the media types of the request and the response, if any.
	takes, gives string
}

// rawHandler returns an error only if it has written nothing.
type rawHandler func(w http.ResponseWriter, r *http.Request, who caller) error

var (
	wildcard     = regexp.MustCompile(`\{(\w+)(\.\.\.)?\}`)
	usualMethods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
)

// rawRoute registers and documents a route, with the same check on its caller as any other.
func rawRoute(s *server, route raw, handle rawHandler) {
	served := s.operation(route.pattern, route.need, route.id, route.summary, route.status)
	methods := []string{served.Method}
	if served.Method == "*" {
		served.Method, methods = "", usualMethods
	}
	s.huma.Adapter().Handle(&served, s.huma.Middlewares().Handler(served.Middlewares.Handler(func(ctx huma.Context) {
		r, w := humago.Unwrap(ctx)
		if err := handle(w, r, callerOf(r.Context())); err != nil {
			s.writeError(w, err)
		}
	})))
	for _, method := range methods {
		described := route.describe(served)
		described.Method = method
		if len(methods) > 1 {
			described.OperationID += "-" + strings.ToLower(method)
		}
		s.huma.OpenAPI().AddOperation(&described)
	}
}

func (route raw) describe(operation huma.Operation) huma.Operation {
	text := &huma.Schema{Type: huma.TypeString}
	operation.Parameters = []*huma.Param{projectParameter}
	for _, match := range wildcard.FindAllStringSubmatch(operation.Path, -1) {
		operation.Parameters = append(operation.Parameters, &huma.Param{Name: match[1], In: "path", Required: true, Schema: text})
	}
	for name, description := range api.Sorted(route.query) {
		operation.Parameters = append(operation.Parameters, &huma.Param{Name: name, In: "query", Description: description, Schema: text})
	}
	operation.Path, operation.Description = wildcard.ReplaceAllString(operation.Path, "{$1}"), route.details
	response := &huma.Response{Description: http.StatusText(route.status)}
	if route.gives != "" {
		response.Content = map[string]*huma.MediaType{route.gives: {}}
	}
	operation.Responses = map[string]*huma.Response{strconv.Itoa(route.status): response}
	if route.takes != "" {
		operation.RequestBody = &huma.RequestBody{Required: true, Content: map[string]*huma.MediaType{route.takes: {}}}
	}
	return operation
}
