package cli

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestGuestTextCannotControlTheTerminalOrBreakATable(t *testing.T) {
	var out bytes.Buffer
	a := &app{out: &out}
	hostile := api.Action{ID: "a", Method: "POST", Path: "/\x1b[2J\t\n\u009b\u202e\xff é", Key: "k1"}
	if err := actionTable().print(a, []api.Action{hostile, {ID: "b", Key: "k2"}}); err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(out.String()), "\n")
	if len(lines) != 3 || !strings.Contains(lines[1], `/\x1b[2J\t\n\u009b\u202e\xff é`) {
		t.Fatalf("got %q", lines)
	}
	if strings.Index(lines[0], "KEY") != strings.Index(lines[2], "k2") {
		t.Errorf("the columns are not aligned:\n%s", &out)
	}

	out.Reset()
	if err := a.show(hostile); err != nil || strings.ContainsAny(out.String(), "\x1b\t\u009b\u202e") {
		t.Errorf("show printed %q, %v", &out, err)
	}
}

func TestShowNamesNestedFields(t *testing.T) {
	rows, err := flatten("", []byte(`{"z":"text","a":{"routes":[{"path":"/x"}],"ports":[80,443]}}`))
	want := [][]string{{"z", "text"}, {"a.routes[0].path", "/x"}, {"a.ports", "[80,443]"}}
	if err != nil || !reflect.DeepEqual(rows, want) {
		t.Errorf("got %q, %v", rows, err)
	}
}

func TestAResponseFileTakesEveryUsualForm(t *testing.T) {
	const head = "HTTP/1.1 201 Created\r\nContent-Type: application/json\r\n"
	for name, c := range map[string]struct {
		text   string
		status int
	}{
		"only a body":          {`{"id":1}`, 200},
		"with a BOM":           {"\ufeff" + `{"id":1}`, 200},
		"from the wire":        {head + "Content-Length: 8\r\n\r\n" + `{"id":1}`, 201},
		"chunked":              {head + "Transfer-Encoding: chunked\r\n\r\n8\r\n" + `{"id":1}` + "\r\n0\r\n\r\n", 201},
		"unchunked by curl":    {head + "Transfer-Encoding: chunked\r\n\r\n" + `{"id":1}`, 201},
		"HTTP/2, with LF only": {"HTTP/2 201\ncontent-type: application/json\n\n" + `{"id":1}`, 201},
		"after a 100":          {"HTTP/1.1 100 Continue\r\n\r\n" + head + "\r\n" + `{"id":1}`, 201},
		"edited":               {head + "Content-Length: 2\r\n\r\n" + `{"id":1}`, 201},
		"saved by an editor":   {head + "Content-Length: 8\r\n\r\n" + `{"id":1}` + "\n", 201},
	} {
		got, err := parseResponse([]byte(c.text))
		want := &api.Response{Status: c.status, Header: map[string][]string{"Content-Type": {"application/json"}}, Body: []byte(`{"id":1}`)}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	for _, text := range []string{"HTTP/1.1", "HTTP/1.1 OK\n\n", "HTTP/1.1 200 OK\n{}"} {
		if got, err := parseResponse([]byte(text)); err == nil {
			t.Errorf("%q was read as %+v", text, got)
		}
	}
}

func TestMistakesGetAnExplanationAndAFailingCode(t *testing.T) {
	nowhere := "--endpoint=unix://" + t.TempDir() + "/s"
	for _, c := range []struct {
		args, want string
		code       int
	}{
		{"session list", "hostd serve", 1},
		{"session lst", `did you mean "list"`, 1},
		{"session show", "an argument is missing", 1},
		{"session create a", "--template is required", 1},
		{"session create a --template t --label team", "KEY=VALUE", 1},
		{"session update a", "nothing to change", 1},
		{"checkpoint create a --keep 0", "at least 1", 1},
		{"fork c --name f --count 0", "--count 0", 1},
		{"secret set s", "value: is empty", 1},
		{"secret set s --expires soon", "--expires", 1},
		{"ledger list --state lost", "in_doubt", 1},
		{"ledger waive --session s", "ID or --all", 1},
		{"ledger resolve a", "--happened or --did-not-happen", 1},
		{"ledger resolve a --did-not-happen --response -", "has no response", 1},
		{"exec a ls", "put --", 125},
		{"exec a --bogus -- ls", "unknown flag", 125},
		{"exec a -- ls", "hostd serve", 125},
	} {
		var out, errOut bytes.Buffer
		code := Main("test", append([]string{nowhere}, strings.Fields(c.args)...), strings.NewReader(""), &out, &errOut)
		if code != c.code || out.Len() > 0 || !strings.Contains(errOut.String(), c.want) {
			t.Errorf("cairn %s: exit code %d, output %q, error %q; want %d and %q", c.args, code, &out, &errOut, c.code, c.want)
		}
	}
}
