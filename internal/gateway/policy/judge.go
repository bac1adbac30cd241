package policy

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

// Verdict is what an answer's content says of its write. The zero Verdict leaves
// that to the status.
type Verdict struct {
	// State is api.ActionVoid or api.ActionInDoubt.
	State  api.ActionState
	Detail string
}

var errorCode = regexp.MustCompile(`^[\w.]{1,64}$`)

// verdict quotes a service's code for its error, unless it is something else.
func verdict(state api.ActionState, resp *api.Response, code string) Verdict {
	if !errorCode.MatchString(code) {
		code = "an error"
	}
	return Verdict{State: state, Detail: fmt.Sprintf("upstream answered %d with %s", resp.Status, code)}
}

// Judge looks into the whole answer to a write. The rule's lists of statuses
// outrank it, and a doubt outranks a sign that nothing happened.
func (r *Rule) Judge(req *http.Request, resp *api.Response) (found Verdict) {
	if slices.Contains(r.NoEffectStatuses, resp.Status) || slices.Contains(r.DoubtStatuses, resp.Status) {
		return Verdict{}
	}
	if resp.Status/100 == 2 && r.saysNoEffect(resp.Body) {
		found = Verdict{State: api.ActionVoid, Detail: fmt.Sprintf("upstream answered %d with the rule's no_effect_body", resp.Status)}
	}
	q := request{Request: req, method: strings.ToUpper(req.Method)}
	for _, p := range r.presets {
		if p.judge == nil || found.State == api.ActionInDoubt {
			continue
		}
		if v := p.judge(q, resp); v.State != "" {
			found = v
		}
	}
	return found
}

func (r *Rule) saysNoEffect(body []byte) bool {
	if len(r.NoEffectBody) == 0 {
		return false
	}
	answer := jsontree.Parse(body)
	for name, want := range r.NoEffectBody {
		got := answer.At(strings.Split(name, ".")...)
		if got == nil || got.Text() != want {
			return false
		}
	}
	return true
}
