package upgrade

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

type openAPI struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]*schema }
}

type operation struct {
	ID         string `json:"operationId"`
	Needs      any    `json:"x-cairn-needs"`
	Parameters []struct {
		Name, In string
		Required bool
	}
	RequestBody payload
	Responses   map[string]payload
}

type payload struct {
	Content map[string]struct{ Schema *schema }
}

type schema struct {
	Ref        string `json:"$ref"`
	Type       any    // a name, or a list of names
	Properties map[string]*schema
	Required   []string
	Items      *schema
	Values     values `json:"additionalProperties"`
}

// values is the schema of a map's values. For a struct, the document has false.
type values struct{ *schema }

func (v *values) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return nil
	}
	return json.Unmarshal(text, &v.schema)
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// routesOf reads the routes, with their operation IDs, parameters and JSON, from the running hostd.
func routesOf(s site) surface {
	found := surface{}
	// The OpenAPI document does not describe these.
	for _, path := range []string{"/healthz", "/readyz", "/v1/openapi.yaml"} {
		s.Get(s.t, path)
	}
	document := decode[openAPI](s.t, s.Get(s.t, "/v1/openapi.json"))
	for path, methods := range document.Paths {
		for method, op := range methods {
			// A caller never sends the name of a path's parameter.
			route := strings.ToUpper(method) + " " + pathParameter.ReplaceAllString(path, "{}")
			found[route] = part{kind: fmt.Sprint("open to ", op.Needs)}
			// Generated clients name their methods after it.
			found[route+" operation ID"] = part{kind: op.ID}
			for _, p := range op.Parameters {
				if p.In != "path" {
					found[route+" "+p.In+" "+p.Name] = part{requiredIn: when(p.Required, route)}
				}
			}
			for media, content := range op.RequestBody.Content {
				fields{document, found, true}.add(route+" takes "+media, content.Schema, "", nil)
			}
			for status, response := range op.Responses {
				found[route+" gives "+status] = part{}
				for media, content := range response.Content {
					fields{document, found, false}.add(route+" gives "+status+" "+media, content.Schema, "", nil)
				}
			}
		}
	}
	return found
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// fields adds the fields of a request or a response to a surface.
type fields struct {
	document openAPI
	found    surface
	request  bool
}

// add follows references, since a schema's own name is not on the wire.
func (f fields) add(at string, s *schema, requiredIn string, enclosing []string) {
	switch {
	case s == nil || slices.Contains(enclosing, s.Ref):
		return
	case s.Ref != "":
		f.add(at, f.document.Components.Schemas[path.Base(s.Ref)], requiredIn, append(enclosing, s.Ref))
		return
	}
	f.found[at] = part{kind: fmt.Sprint(s.Type), requiredIn: requiredIn}
	f.add(at+"[]", s.Items, "", enclosing)
	f.add(at+".*", s.Values.schema, "", enclosing)
	for name, property := range s.Properties {
		f.add(at+"."+name, property, when(f.request && slices.Contains(s.Required, name), at), enclosing)
	}
}
