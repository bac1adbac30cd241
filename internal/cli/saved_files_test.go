package cli

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

const byteOrderMark = "\ufeff"

func inUTF16(t *testing.T, order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	return testhost.Must(unicode.UTF16(order, mark).NewEncoder().String(text))(t)
}

func TestASecretReadsAlikeHoweverItWasSaved(t *testing.T) {
	longest := strings.Repeat("k", api.MaxSecretBytes)
	for name, c := range map[string]struct{ saved, want string }{
		"blank lines":        {"\nclé 1\n\n \n", "clé 1"},
		"BOM and CRLF":       {"\ufeffclé 1\r\n\r\n", "clé 1"},
		"cmd.exe's echo":     {"clé 1 \r\n", "clé 1"},
		"PowerShell":         {inUTF16(t, unicode.LittleEndian, unicode.UseBOM, "clé 1\r\n"), "clé 1"},
		"big-endian":         {inUTF16(t, unicode.BigEndian, unicode.UseBOM, "clé 1"), "clé 1"},
		"longest, in UTF-16": {inUTF16(t, unicode.LittleEndian, unicode.UseBOM, longest+"\r\n"), longest},
		"exact, from printf": {" clé 1 ", " clé 1 "},
	} {
		if got, err := (&app{in: strings.NewReader(c.saved)}).readSecret(t.Context()); err != nil || got != c.want {
			t.Errorf("%s: got %.40q, %v", name, got, err)
		}
	}
}

func TestASecretThatCannotBeReadIsRefusedWithTheCause(t *testing.T) {
	for saved, want := range map[string]string{
		inUTF16(t, unicode.LittleEndian, unicode.IgnoreBOM, "hunter2\r\n"): "save it as UTF-8",
		"hunter\xe9\n":       "save it as UTF-8",
		"hunter2\nhunter3\n": "line break",
		"\r\n\r\n":           "is empty",
		"hunter2" + strings.Repeat("\n", 4*api.MaxSecretBytes) + "more": "longer than",
	} {
		var out strings.Builder
		code := Main("test", []string{"--endpoint=unix://" + t.TempDir() + "/s", "secret", "set", "s"}, strings.NewReader(saved), &out, &out)
		if code != 1 || !strings.Contains(out.String(), want) || strings.Contains(out.String(), "hunter") {
			t.Errorf("%.40q: exit code %d and %q, want %q", saved, code, &out, want)
		}
	}
}

func TestAResponseReadsAlikeHoweverItWasSaved(t *testing.T) {
	const text = "HTTP/1.1 201 Created\r\nContent-Type: application/json\r\n\r\n{\"for\":\"café\"}"
	want := &api.Response{Status: 201, Header: map[string][]string{"Content-Type": {"application/json"}}, Body: []byte(`{"for":"café"}`)}
	for name, saved := range map[string]string{
		"PowerShell":         inUTF16(t, unicode.LittleEndian, unicode.UseBOM, text),
		"after a blank line": "\ufeff\r\n" + text,
	} {
		if got, err := (&app{in: strings.NewReader(saved)}).readResponse(t.Context(), "-"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAResponseWhoseLinesEndInCRIsRefusedRatherThanEmptied(t *testing.T) {
	if got, err := parseResponse([]byte("HTTP/1.1 201 Created\r\r{}")); err == nil || !strings.Contains(err.Error(), "CR alone") {
		t.Errorf("got %+v, %v", got, err)
	}
}
