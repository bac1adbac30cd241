package policy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// WhyParse returns a clause that says why req's body must be parsed, and so cannot be a
// large one. It returns "" if the rule loses nothing by a body that is only streamed.
// blind is req's treatment with no body.
func (r *Rule) WhyParse(req *http.Request, blind Treatment) string {
	if blind.Kind == Denied {
		return fmt.Sprintf("rule %q must read it to tell whether the request is allowed", r.Name)
	}
	if r.Mode != api.ModeLedger {
		return ""
	}
	q := request{Request: req, method: strings.ToUpper(req.Method)}
	if blind.BodyMatters && len(r.routes.operationsAt(q.method, q.URL, match{})) > 0 {
		return fmt.Sprintf("rule %q must read it to tell which operation it is for", r.Name)
	}
	for i, p := range r.presets {
		if p.parses != nil && p.parses(q) {
			return fmt.Sprintf("the %s preset of rule %q must read it to know a retry", r.Presets[i], r.Name)
		}
	}
	ignore := blind.Ignore
	if q.mediaType() == "multipart/form-data" {
		ignore = nil // a stream still shows the names of parts
	}
	var lookedUp []api.Selector
	if blind.Route != nil && blind.Route.Reconcile != nil {
		_, lookedUp, _ = blind.Route.Reconcile.Template() // the rule has been validated
	}
	for setting, fields := range api.Sorted(map[string][]api.Selector{"key": blind.Key, "ignore": ignore, "reconcile": lookedUp}) {
		if i := slices.IndexFunc(fields, func(s api.Selector) bool { return s.Part == api.PartBody }); i >= 0 {
			return fmt.Sprintf("rule %q has %s in a route's %s", r.Name, fields[i], setting)
		}
	}
	return ""
}

func isPost(q request) bool { return q.method == http.MethodPost }
