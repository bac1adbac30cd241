package drill

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
)

// script holds the responses that the user supplied. It is safe for concurrent use.
type script struct{ lines []*line }

type line struct {
	api.DrillResponse
	route *http.ServeMux
	used  atomic.Bool
}

// newScript takes responses that have been validated.
func newScript(responses []api.DrillResponse) *script {
	s := &script{}
	for _, r := range responses {
		l := &line{DrillResponse: r, route: http.NewServeMux()}
		l.route.Handle(r.Route().Pattern(), http.NotFoundHandler())
		s.lines = append(s.lines, l)
	}
	return s
}

// find returns the first response that matches, or nil.
func (s *script) find(req gateway.StandInRequest) *api.Response {
	for _, l := range s.lines {
		_, pattern := l.route.Handler(&http.Request{Method: strings.ToUpper(req.Method), URL: req.URL})
		if pattern != "" && (l.Host == "" || api.CanonicalHost(l.Host) == req.Host) {
			l.used.Store(true)
			return &l.Response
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
func success(req gateway.StandInRequest, n int) *api.Response {
	if req.Mail {
		return &api.Response{Status: 250, Body: fmt.Appendf(nil, "Queued as drill-%d", n)}
	}
	body := `{"id": "drill-%d", "status": "succeeded"}`
	if req.RPC {
		body = `{"jsonrpc": "2.0", "id": 0, "result": {"content": [{"type": "text", "text": "drill-%d succeeded"}]}}`
	}
	return &api.Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: fmt.Appendf(nil, body+"\n", n)}
}
