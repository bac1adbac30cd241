package console

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func drawTab(t *testing.T, name string, s *api.Session, body any) string {
	t.Helper()
	w := httptest.NewRecorder()
	v := &visit{w: w, r: httptest.NewRequestWithContext(t.Context(), http.MethodGet, home, nil)}
	if err := v.showTab(name, s, false, body); err != nil {
		t.Fatal(err)
	}
	return w.Body.String()
}

func TestLogsMarkWhereTheyWereLostAndAGuestCannot(t *testing.T) {
	output := &api.Output{Dropped: 1, Chunks: []api.Chunk{
		{Stream: api.Stdout, Data: []byte("<mark>caf\xc3")}, {Stream: api.Stdout, Data: []byte("\xa9\r\n")},
		{Stream: api.Stderr, Data: []byte("lost")}, {Stream: api.Stdout, Data: []byte("after")},
	}}
	for kernel, want := range map[bool]string{true: "<mark>lost</mark>", false: "lost"} {
		data := logData{Console: kernel}
		data.show(output)
		if page := drawTab(t, "logs", &api.Session{}, data); !strings.Contains(page, "kept.\n</mark>&lt;mark&gt;café\n"+want+"after</pre>") {
			t.Errorf("the kernel's (%t) is:\n%s", kernel, page)
		}
	}
	page := drawTab(t, "egress", &api.Session{}, listed[api.EgressEntry]{Items: []api.EgressEntry{{Verdict: api.VerdictLogLost}, {Host: "a.test"}}})
	if strings.Count(page, "may be missing") != 1 || !strings.Contains(page, "a.test") {
		t.Errorf("the egress log is:\n%s", page)
	}
}
