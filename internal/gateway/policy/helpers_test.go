package policy_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/fingerprint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/policy"
)

const (
	asJSON = " | Content-Type: application/json"
	asForm = " | Content-Type: application/x-www-form-urlencoded; charset=utf-8"
	// A call's target follows this.
	asTarget = " | Content-Type: application/x-amz-json-1.0 | X-Amz-Target: "
)

func signedFor(service string) string {
	return " | Authorization: AWS4-HMAC-SHA256 Credential=K/20260101/eu-west-1/" + service + "/aws4_request, SignedHeaders=host, Signature=0"
}

func using(presets ...string) api.EgressRule { return api.EgressRule{Presets: presets} }

func compileOne(t *testing.T, rule api.EgressRule) *policy.Rule {
	rule.Host = "h"
	return compile(t, map[string]api.EgressRule{"r": rule}).Rules[0]
}

// parse reads "METHOD TARGET [BODY] [| NAME: VALUE]...".
func parse(text string) (*http.Request, *fingerprint.Body) {
	parts := strings.Split(text, " | ")
	words := append(strings.SplitN(parts[0], " ", 3), "")
	req := httptest.NewRequest(words[0], words[1], nil)
	req.Header.Set("Content-Length", strconv.Itoa(len(words[2])))
	for _, header := range parts[1:] {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	return req, fingerprint.ParseBody(req.Header, []byte(words[2]))
}

// expectKinds checks that each request is "read", "write", "keyed" or "denied". It also
// checks what the gateway relies on when it decides whether to read a body at all.
func expectKinds(t *testing.T, given api.EgressRule, want map[string][]string) {
	t.Helper()
	rule := compileOne(t, given)
	for kind, requests := range want {
		for _, text := range requests {
			req, body := parse(text)
			treatment, blind := rule.Classify(req, body), rule.Classify(req, nil)
			got := [...]string{"read", "write", "denied"}[treatment.Kind]
			if len(treatment.Key) > 0 {
				got = "keyed"
			}
			if got != kind {
				t.Errorf("%s: got %s, want %s (%s)", text, got, kind, treatment.Reason)
			}
			if blind.Kind < treatment.Kind || blind.Kind == policy.Denied && treatment.Kind != policy.Denied && !blind.BodyMatters {
				t.Errorf("%s: is %s, but with its body unread is %+v", text, got, blind)
			}
		}
	}
}
