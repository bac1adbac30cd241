package reconcile

import (
	"net/http"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/jsontree"
)

func TestOnlyAPlainAnswerCounts(t *testing.T) {
	const absent, unclear = "absent", "unclear"
	for _, c := range []struct {
		found       string
		namesObject bool
		status      int
		body, want  string
	}{
		{"data.0", false, 200, `{"data": [{"n": 12345678901234567891}, 2]}`, `{"n": 12345678901234567891}`},
		{".", false, 203, `[1]`, `[1]`},
		{"exists", false, 200, `{"exists":true}`, `true`},
		{"count", false, 200, `{"count":10}`, `10`},

		{"data.0", false, 200, `{"data":[]}`, absent},
		{"data.0.id", false, 200, `{"data":[]}`, absent},
		{"data", false, 200, `{"data":[ ]}`, absent},
		{"charge", false, 200, `{"charge":null}`, absent},
		{"exists", false, 200, `{"exists":false}`, absent},
		{".", true, 404, `{"error":"no such order"}`, absent},

		{"dta.0", false, 200, `{"data":[]}`, unclear},
		{"data.id", false, 200, `{"data":[]}`, unclear},
		{"data.1", false, 200, `{"data":[1]}`, unclear},
		{"data.0", false, 200, `{"data":null,"errors":["busy"]}`, unclear},
		{"data.0", false, 200, `{"data":[],"data":[1]}`, unclear},
		{"count", false, 200, `{"count":0}`, unclear},
		{"count", false, 200, `{"count":"0"}`, unclear},
		{"exists", false, 200, `{"exists":"false"}`, unclear},
		{"id", false, 200, `{"id":""}`, unclear},
		{".", false, 200, `{}`, unclear},
		{".", true, 204, ``, unclear},
		{".", true, 202, `[]`, unclear},
		{".", true, 206, `[]`, unclear},
		{".", true, 404, `404 page not found`, unclear},
		{".", false, 404, `{"error":"no such path"}`, unclear},
		{".", true, 403, `{"error":"no"}`, unclear},
	} {
		l, got := lookup{NamesObject: c.namesObject}, absent
		value, err := l.find(&api.Reconcile{Found: c.found}, &api.Response{Status: c.status, Body: []byte(c.body)})
		if err != nil {
			got = unclear
		} else if value != nil {
			got = string(value.Raw)
		}
		if got != c.want {
			t.Errorf("%+v: got %s (%v)", c, got, err)
		}
	}
}

func TestA404IsAboutTheObjectOnlyIfThePathEndsInItsName(t *testing.T) {
	for template, want := range map[string]bool{
		"/orders/{body.id}": true, "/orders/{body.id}/": true, "/orders/{body.id}.json?next=/a": true, "/shops/{body.id}/orders/{body.id}": true,
		"/orders?id={body.id}": false, "/shops/{body.id}/orders": false, "/shops/{body.id}?order={body.id}": false, "/orders/{body.a/b}": false,
		"/shops/{body.a/b}/orders/{body.id}": false,
	} {
		target, got := fill(api.Reconcile{Path: template}, func(s api.Selector) string { return s.Name })
		if target == "" || got != want {
			t.Errorf("%s: got %q, %v", template, target, got)
		}
	}
}

func TestAValueThatAGuestCouldNotUseIsNotItsResponse(t *testing.T) {
	small, large := jsontree.Parse([]byte(`"a"`)), jsontree.Parse([]byte(`"`+strings.Repeat("a", api.MaxResponseBytes)+`"`))
	if word := new(lookup).happened(small); word.Validate() != nil || word.Response.Status != http.StatusOK {
		t.Errorf("a small value: %+v", word)
	}
	for name, word := range map[string]api.ActionResolve{"large": new(lookup).happened(large), "enveloped": (&lookup{Enveloped: true}).happened(small)} {
		if !word.Happened || word.Response != nil {
			t.Errorf("%s: happened is %v, and it has a response: %v", name, word.Happened, word.Response != nil)
		}
	}
}
