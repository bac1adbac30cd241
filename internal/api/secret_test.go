package api

import (
	"strings"
	"testing"
)

func TestOnlyAPrivateKeyMayHaveSeveralLines(t *testing.T) {
	const key = "-----BEGIN RSA PRIVATE KEY-----\nhunter2+\nAA/A==\n-----END RSA PRIVATE KEY-----\n"
	for value, want := range map[string]string{
		key: "",
		"\ufeff" + strings.ReplaceAll(key, "\n", "\r\n"): "",
		strings.ReplaceAll(key, "RSA ", ""):              "",
		strings.ReplaceAll(key, "RSA PRIVATE", "PUBLIC"): "value",
		strings.ReplaceAll(key, "+", "\x1b"):             "value",
		key[:len(key)/2]:                                 "value",
		key + "X-More: b":                                "value",
		"hunter2\n" + key:                                "value",
	} {
		for _, err := range []error{SecretCreate{Value: value}.Validate(), SecretUpdate{Value: new(TrimSecret(value))}.Validate()} {
			if got := faultyPaths(err); got != want || err != nil && strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: got faults at %q, want %q (%v)", value, got, want, err)
			}
		}
	}
}

func TestIndentedJSONBecomesOneLine(t *testing.T) {
	for text, want := range map[string]string{
		"{\n  \"refresh_token\": \"a b<&\\n\"\n}\n": `{"refresh_token":"a b<&\n"}`,
		"\ufeff{\r\n\t\"Version\": 1.0\r\n}\r\n":    `{"Version":1.0}`,
		"{\"on\": \"one line\"}\n":                  `{"on": "one line"}`,
		"{\n  \"cut\": \"short\"\n":                 "{\n  \"cut\": \"short\"",
		"[\n1]":                                     "[\n1]",
	} {
		if got := TrimSecret(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	if err := (SecretCreate{Value: "{\n  \"cut\": 1,\n}"}).Validate(); err == nil || !strings.Contains(err.Error(), "is not valid JSON") {
		t.Errorf("broken JSON got %v", err)
	}
}
