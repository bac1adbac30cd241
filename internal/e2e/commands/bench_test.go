package commands

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

type benchMeasure struct {
	Samples   int
	P50       float64 `json:"p50_ms"`
	P95       float64 `json:"p95_ms"`
	ReadBytes int64   `json:"read_bytes"`
	Stages    []struct{ Name string }
}

// benchObjects returns the names of what bench has made and not removed.
func (c terminal) benchObjects() (names []string) {
	for _, s := range testhost.Must(c.Client.Sessions.List(c.t.Context()))(c.t) {
		names = append(names, s.Name)
	}
	for _, t := range testhost.Must(c.Client.Templates.List(c.t.Context()))(c.t) {
		names = append(names, t.Name)
	}
	for _, checkpoint := range testhost.Must(c.Client.Checkpoints.List(c.t.Context()))(c.t) {
		names = append(names, checkpoint.Name)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "bench-") })
}

// refusingBench returns the endpoint of a proxy to hostd that refuses the routes for the bare VMM.
func (c terminal) refusingBench(code api.Code) string {
	routes, socket := http.NewServeMux(), filepath.Join(filepath.Dir(strings.TrimPrefix(c.Endpoint, "unix://")), string(code))
	routes.Handle("/", &httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) { p.Out.URL.Scheme, p.Out.URL.Host = "http", "hostd" },
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("unix", strings.TrimPrefix(c.Endpoint, "unix://"))
		}},
	})
	routes.HandleFunc("/v1/bench/", func(w http.ResponseWriter, _ *http.Request) {
		problem := api.ToProblem(api.Errorf(code, "refused"))
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(problem.Status)
		_ = json.NewEncoder(w).Encode(problem) // the CLI's output tells
	})
	server, listener := &http.Server{Handler: routes}, testhost.Must(net.Listen("unix", socket))(c.t)
	go func() { _ = server.Serve(listener) }() // it ends with the test
	c.t.Cleanup(func() { server.Close() })
	return "unix://" + socket
}

func TestBench(t *testing.T) {
	c := newTerminal(t)
	template := c.Builtin(t).Name
	step := func(name string, run func(c terminal, t *testing.T)) {
		t.Run(name, func(t *testing.T) {
			c := newTerminal(t)
			run(c, t)
			if left := c.benchObjects(); len(left) > 0 {
				t.Errorf("bench left %q", left)
			}
		})
	}

	step("reports the three measures apart", func(c terminal, t *testing.T) {
		report := asJSON[struct {
			Cold  benchMeasure `json:"cold_creation"`
			Warm  benchMeasure `json:"warm_restoration"`
			First benchMeasure `json:"first_response"`
		}](c, "bench --no-bare --template "+template+" --samples 2 -- true")
		for _, want := range []struct {
			benchMeasure
			samples int
			stage   string
		}{{report.Cold, 1, "booting"}, {report.Warm, 2, "handshake"}, {report.First, 2, "response"}} {
			staged := slices.ContainsFunc(want.Stages, func(s struct{ Name string }) bool { return s.Name == want.stage })
			if want.Samples != want.samples || !staged || want.P50 <= 0 || want.P95 < want.P50 || want.ReadBytes == 0 {
				t.Errorf("got %+v, want %d samples and a stage %q", want.benchMeasure, want.samples, want.stage)
			}
		}
		if report.First.P50 <= report.Warm.P50 {
			t.Errorf("a first response of %v ms cannot include a restoration of %v ms", report.First.P50, report.Warm.P50)
		}
	})
	step("says when it has no response to time", func(c terminal, t *testing.T) {
		out := c.expect(0, "bench --no-bare --template "+template+" --samples 1 --builds 0", "warm restoration", "  handshake", "give --port or a command")
		if strings.Contains(out, "cold creation") {
			t.Errorf("it reported a build that it did not make:\n%s", out)
		}
	})
	step("fails when nothing answers", func(c terminal, _ *testing.T) {
		c.expect(1, "bench --template "+template+" --port 9 --timeout 200ms", "no good answer to GET / on port 9")
	})
	step("cleans up when interrupted", func(c terminal, t *testing.T) {
		cmd := c.command("bench", "--template", template, "--", "sleep", "600")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		testhost.Eventually(t, "bench has a session", func() bool { return len(c.benchObjects()) > 0 })
		_, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() // the exit code tells
		if code := cmd.ProcessState.ExitCode(); code != 130 {
			t.Errorf("exit code %d, want 130", code)
		}
	})
	step("says why it cannot run the bare VMM, and prints the rest", func(c terminal, t *testing.T) {
		for code, want := range map[api.Code]string{api.CodeNoRoute: "upgrade it", api.CodeForbidden: "only the host's admin"} {
			refused := " --endpoint " + c.refusingBench(code)
			c.expect(0, "bench --template "+template+" --samples 1 --builds 0"+refused, "warm restoration", "was not measured", want, "Cairn ")
			c.expect(1, "bench"+refused, "nothing was measured", want)
		}
	})
	step("refuses bad arguments", func(c terminal, _ *testing.T) {
		for arguments, want := range map[string]string{
			"true":              "put -- before a command",
			"--samples 0":       "--samples 0 is not between",
			"--builds -1":       "--builds -1 is not between",
			"--port 70000":      "--port 70000 is not between",
			"--path /x":         "--path needs --port",
			"--port 80 -- true": "not both",
			"--timeout soon":    "--timeout",
			"--policy absent":   "absent",
		} {
			c.expect(1, "bench --template "+template+" "+arguments, want)
		}
		c.expect(1, "bench --port 80", "--template is required")
	})
}

func TestFetchGetsTheGuestsOwnAnswer(t *testing.T) {
	c := newTerminal(t)
	s := c.Session(t, api.SessionCreate{TemplateID: c.Builtin(t).ID})
	c.Sh(t, s, "mkdir /www && echo hello >/www/page && httpd -p 8000 -h /www")
	for target, want := range map[string]int{"/page?q=1": 200, "/absent": 404} {
		var body strings.Builder
		status := testhost.Must(c.Client.Fetch(t.Context(), s.ID, 8000, target, &body))(t)
		if status != want || (body.String() == "hello\n") != (want == 200) {
			t.Errorf("GET %s gave %d %q", target, status, &body)
		}
	}
}
