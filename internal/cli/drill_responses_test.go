package cli

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestResponsesReadAlikeHoweverTheyWereSaved(t *testing.T) {
	const text = `[
  {"method": "POST", "path": "/charges", "status": 201, "headers": {"retry-after": 5},
   "body": {"cents": 12345678901234567890.10,
            "for": "café"}},
  {"method": "GET", "host": "a.example.com", "path": "/", "body": "two\nlines"}
]`
	want := []api.DrillResponse{
		{Method: "POST", Path: "/charges", Response: api.Response{
			Status: 201, Header: map[string][]string{"Content-Type": {"application/json"}, "Retry-After": {"5"}},
			Body: []byte(`{"cents":12345678901234567890.10,"for":"café"}`),
		}},
		{Method: "GET", Host: "a.example.com", Path: "/", Response: api.Response{
			Status: 200, Header: map[string][]string{"Content-Type": {"text/plain; charset=utf-8"}}, Body: []byte("two\nlines"),
		}},
	}
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	for name, saved := range map[string]string{"plain": text, "BOM and CRLF": byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n"), "UTF-16": wide} {
		if got, err := parseDrillResponses([]byte(saved)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAFaultInResponsesIsGivenItsLine(t *testing.T) {
	const start = byteOrderMark + "[\r\n{\"method\": \"POST\",\r\n"
	for rest, want := range map[string]string{
		`"path": "/a",}]`:                         "line 3: invalid character",
		`"path": "/a"`:                            "line 3: unexpected end",
		"\"path\": \"/a\",\n\"staus\": 200}]":     `line 4: a response has no "staus"`,
		`"method": "PUT"}]`:                       `line 3: "method" is given twice`,
		"\"path\": \"http://a/b\"\n}]":            "line 3: path:",
		"\"path\": \"/{a\"\n}]":                   "line 3: path:",
		"\"status\": 99,\n\"path\": \"/\"}]":      "line 3: status: 99",
		`"path": "/", "greeting": "hi"}]`:         "line 3: greeting: is for a tunnel",
		`"status": 2.5}]`:                         "line 3: status takes",
		`"path": ["/"]}]`:                         `line 3: "path" takes one value`,
		"\"status\": 200\n}]":                     `line 4: the response that ends here has no "path"`,
		`"path": "/", "headers": {"A": "b\nc"}}]`: `line 3: headers["A"]`,
		"\"path\": \"/\"},\n7]":                   "line 4: expected an object",
		"\"body\": \"caf\xe9\"}]":                 "line 3: this is not UTF-8",
	} {
		if _, err := parseDrillResponses([]byte(start + rest)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", rest, err, want)
		}
	}
}
