package cli

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestRecoveryFlags(t *testing.T) {
	socket, requests := filepath.Join(t.TempDir(), "s"), make(chan string, 100)
	listener := testhost.Must(net.Listen("unix", socket))(t)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a short one fails the comparison
		requests <- fmt.Sprintln(r.Method, r.URL, string(body))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"id":"ses_1","name":"agent","state":"running","items":[]}`)
	})}
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	for args, want := range map[string]struct{ sent, unsent, refusal string }{
		"session create agent --template base --checkpoint-every 30s --recovery automatic": {sent: `"checkpoint_every":"30s","recovery":"automatic"`},

		"session create agent --template base":                        {sent: "POST", unsent: "recovery"}, // which 0.1.0 would refuse
		"session create agent --template base --checkpoint-every 1ms": {unsent: "POST", refusal: "least interval"},
		"session create agent --template base --recovery always":      {unsent: "POST", refusal: "automatic"},
		"session update agent --checkpoint-every=":                    {sent: `"checkpoint_every":""`, unsent: "recovery"},
		"session update agent --recovery manual":                      {sent: `"recovery":"manual"`, unsent: "checkpoint_every"},
		"checkpoint list --automatic":                                 {sent: "automatic=true"},
		"checkpoint list":                                             {sent: "checkpoints", unsent: "automatic"},
	} {
		var out, all strings.Builder
		code := Main("test", strings.Fields("--json --endpoint=unix://"+socket+" "+args), strings.NewReader(""), &out, &out)
		for len(requests) > 0 {
			all.WriteString(<-requests)
		}
		sent := all.String()
		if (code == 0) != (want.refusal == "") || !strings.Contains(out.String(), want.refusal) ||
			!strings.Contains(sent, want.sent) || want.unsent != "" && strings.Contains(sent, want.unsent) {
			t.Errorf("cairn %s gave %d and %q, having sent:\n%swant %+v", args, code, &out, sent, want)
		}
	}
}
