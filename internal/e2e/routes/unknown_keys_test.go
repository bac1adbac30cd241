package routes

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestAMisspeltKeyIsRefusedAtAnyDepth(t *testing.T) {
	r := newRemote(t)
	token := r.token(t, "misspelt", api.TokenCreate{Role: api.RoleWrite}).Secret
	const rule = `{"egress":{"a":{"host":"a.test",`
	for key, c := range map[string]struct{ route, body string }{
		"other_write": {"POST /v1/policies", rule + `"other_write":"deny"}}}`},
		"treat":       {"PATCH /v1/policies/p", rule + `"routes":[{"path":"/","treat":"deny"}]}}}`},
		"prefx":       {"POST /v1/policies", rule + `"credential":{"secret_id":"s","header":"A","prefx":"B"}}}}`},
		"windw":       {"POST /v1/policies", rule + `"upstream_idempotency":{"header":"A","window":"1h","windw":"2h"}}}}`},
		"mod":         {"POST /v1/templates", `{"image":"builtin","files":{"/a":{"content":"","mod":"0600"}}}`},
		"pth":         {"POST /v1/templates", `{"image":"builtin","ready":{"port":80,"pth":"/"}}`},
		"pasword":     {"POST /v1/templates", `{"image":"builtin","registry_auth":{"username":"a","pasword":"b"}}`},
	} {
		if got := r.send(t, c.route, token, c.body); got.code != api.CodeInvalid || !strings.Contains(got.body, "."+key) {
			t.Errorf("%s with %q: got %v", c.route, key, got)
		}
	}
}
