package drill

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

// script is what the user has said of the services. It is safe for concurrent use.
type script struct {
	lines       []*line
	testServers map[string]string
	repeatable  []string
	// rules are the user's policy, so an answer means the same in every trial.
	rules map[string]*policy.Rule
}

type line struct {
	api.DrillResponse
	route *http.ServeMux
	used  atomic.Bool
}

// newScript takes a request that has been validated.
func newScript(create api.DrillCreate, rules map[string]api.EgressRule) (*script, error) {
	compiled, err := policy.Compile(rules)
	if err != nil {
		return nil, err
	}
	s := &script{testServers: create.TestServers, repeatable: create.Repeatable, rules: map[string]*policy.Rule{}}
	for _, rule := range compiled.Rules {
		s.rules[rule.Name] = rule
	}
	for _, r := range create.Responses {
		l := &line{DrillResponse: r, route: http.NewServeMux()}
		l.route.Handle(r.Route().Pattern(), http.NotFoundHandler())
		s.lines = append(s.lines, l)
	}
	return s, nil
}

// rule is empty for one that someone has added to a trial's copy of the policy.
func (s *script) rule(name string) *policy.Rule { return cmp.Or(s.rules[name], &policy.Rule{}) }

// find returns the first response that matches, or nil.
func (s *script) find(req gateway.StandInRequest) *line {
	for _, l := range s.lines {
		_, pattern := l.route.Handler(&http.Request{Method: strings.ToUpper(req.Method), URL: req.URL})
		if pattern != "" && (l.Host == "" || api.CanonicalHost(l.Host) == req.Host) {
			l.used.Store(true)
			return l
		}
	}
	return nil
}

// unused names the responses that no request has matched yet.
func (s *script) unused() (names []string) {
	for _, l := range s.lines {
		if !l.used.Load() {
			names = append(names, clip(l.Method+" "+l.Host+l.Path, maxPathBytes))
		}
	}
	return names
}

// success answers the nth effect, for which the user supplied no response.
func (s *script) success(req gateway.StandInRequest, n int) *api.Response {
	if req.Mail {
		return &api.Response{Status: 250, Body: fmt.Appendf(nil, "Queued as drill-%d", n)}
	}
	body := `{"id": "drill-%d", "status": "succeeded"}`
	if s.rule(req.Rule).Uses("slack") {
		body = `{"ok": true, "id": "drill-%d", "status": "succeeded"}`
	}
	if req.RPC {
		body = `{"jsonrpc": "2.0", "id": 0, "result": {"content": [{"type": "text", "text": "drill-%d succeeded"}]}}`
	}
	return &api.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: fmt.Appendf(nil, body+"\n", n)}
}

// tookEffect is false only for a refusal that leaves no doubt.
func (s *script) tookEffect(req gateway.StandInRequest, resp *api.Response) bool {
	rule := s.rule(req.Rule)
	if slices.Contains(rule.DoubtStatuses, resp.Status) {
		return true
	}
	if req.Mail {
		return resp.Status < http.StatusBadRequest
	}
	verdict := rule.Judge(&http.Request{Method: req.Method, Host: req.Host, URL: req.URL}, resp)
	if verdict.State != "" {
		return verdict.State != api.ActionVoid
	}
	return resp.Status < http.StatusBadRequest || api.LeavesDoubt(resp.Status)
}
