package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
)

func TestStatuses(t *testing.T) {
	cases := map[string]func(world){
		"a 408 before the whole body has left is void": func(w world) {
			answered := make(chan struct{})
			defer close(answered)
			w.Upstream.Handle(func(out http.ResponseWriter, _ *http.Request) {
				conn, _, err := http.NewResponseController(out).Hijack()
				must(fmt.Fprint(must(conn, err), "HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n"))
				<-answered
				_ = conn.Close()
			})
			// It is more than the kernel buffers for a peer that does not read.
			w.expect(post(w.NewSession(), strings.Repeat("x", gateway.MaxRequestBytes)), "408")
			w.equal("state", w.Actions()[0].State, api.ActionVoid)
		},
	}
	for _, status := range []int{408, 499} {
		cases[fmt.Sprint(status, " after the whole request is in doubt")] = func(w world) { w.expectDoubtAfter(status) }
		cases[fmt.Sprint(status, " is void where the rule says so")] = func(w world) {
			w.Allow(api.EgressRule{Host: payHost, NoEffectStatuses: []int{status}})
			w.expectVoidAfter(status)
		}
	}
	for _, status := range []int{401, 403, 407, 421, 425, 429} {
		cases[fmt.Sprint(status, " is void")] = func(w world) { w.expectVoidAfter(status) }
	}
	for _, status := range []int{400, 429} {
		cases[fmt.Sprint(status, " is in doubt where the rule says so")] = func(w world) {
			w.Allow(api.EgressRule{Host: payHost, DoubtStatuses: []int{status}})
			w.expectDoubtAfter(status)
		}
	}
	each(t, cases)
}

func (w world) expectDoubtAfter(status int) {
	g := w.NewSession()
	w.failOnce(status, true)
	w.equal("quoted status", w.expect(post(g, order), inDoubt).refusal().Upstream.Status, status)
	w.expect(post(g, order), inDoubt)
	w.effects(1)
}

func (w world) expectVoidAfter(status int) {
	g := w.NewSession()
	w.failOnce(status, false)
	w.expect(post(g, order), fmt.Sprint(status))
	w.equal("state", w.Actions()[0].State, api.ActionVoid)
	w.expect(post(g, order), genuine)
}
