package scrub

import (
	"net/http"
	"strings"
	"testing"
)

func TestCredentialsInHeadersAndQueriesAreRemoved(t *testing.T) {
	for names, want := range map[string]string{
		"Authorization Proxy-Authorization Cookie X-Api-Key apikey api_key key PRIVATE-TOKEN X-Auth Ocp-Apim-Subscription-Key " +
			"X-Amz-Security-Token X-Amz-Signature X-Amz-Credential access_token client_secret sig password X-Session-Id": Removed,
		"Content-Type Idempotency-Key X-Idempotency-Key author max_tokens keyword Stripe-Version": "value",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := Header(http.Header{name: {"value"}})[name][0]; got != want {
				t.Errorf("the header %s is %q", name, got)
			}
			if got := Query("a=1&" + name + "=value&b"); got != "a=1&"+name+"="+want+"&b" {
				t.Errorf("the query is %q", got)
			}
		}
	}
	given := http.Header{"X-Odd": {"value"}, "Referer": {"https://a.test/page?token=value"}}
	if got := Header(given, "x-odd"); got.Get("X-Odd") != Removed || got.Get("Referer") != "https://a.test/page" || given.Get("X-Odd") != "value" {
		t.Errorf("%v became %v", given, got)
	}
	if got := Query("%74oken=value"); got != "%74oken="+Removed {
		t.Errorf("the query is %q", got)
	}
}

func TestCredentialsInBodiesAreRemoved(t *testing.T) {
	const formType, part = "application/x-www-form-urlencoded", "--b\r\nContent-Disposition: form-data; name="
	// Each has a credential at its %.
	for _, c := range []struct{ contentType, body, secret, removed string }{
		{"application/json", `{"key":"k","user":{"Password" : %},"n":1}`, `"a\"b"`, `"` + Removed + `"`},
		{"application/json", `{"note":"x","password":%}`, `1234`, `"` + Removed + `"`},
		{"application/json", `{"cut":"short","api_key":%`, `"sk_li`, `"` + Removed + `"`},
		{"application/json", `{"credentials":%,"n":1}`, `{"user":"a","pass":["}\\",{}]}`, `"` + Removed + `"`},
		{"application/json", `{"cut":"short","token":%`, `["a",{"b`, `"` + Removed + `"`},
		{"application/json", `{"a:b API key":%,"token":null,"has_secret":true,"pwd":}`, `"k"`, `"` + Removed + `"`},
		{"application/json", `{"card":{"cvc":%}}`, `-1.5`, `"` + Removed + `"`},
		{"application/json", `{"arguments":"{\"password\": %,\"n\":1}"}`, `\"a\\\"b\\\\\"`, `\"` + Removed + `\"`},
		{formType, `{"link":"/?token=","pwd":%,"amount":1}`, `"a&b"`, `"` + Removed + `"`},
		{formType, "a=1&credentials[0][value]=%&b=2", "p", Removed},
		{"multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; filename=\"f\"; name=secret\r\n\r\n%", "s", Removed},
		{"multipart/form-data; boundary=b", part + "meta\r\n\r\n{\"token\":%\r\n" + part + "\"text\"\r\n\r\nhello\r\n--b--", `"t`, `"` + Removed + `"`},
		{formType, `{"from":"curl","token":%}`, `"t"`, `"` + Removed + `"`},
		{formType + "; charset=utf-8", "code=7&user[password]=%&b=2", "p", Removed},
		{"multipart/form-data; boundary=b", part + "\"token\"\r\nA: b\r\n\r\n%\r\n" + part + "\"text\"\r\n\r\nhello\r\n--b--", "t\r\n\r\nt", Removed},
	} {
		got := Body(c.contentType, []byte(strings.Replace(c.body, "%", c.secret, 1)))
		if want := strings.Replace(c.body, "%", c.removed, 1); string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
