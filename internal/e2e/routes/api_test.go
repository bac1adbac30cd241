package routes

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestBadRequestsGetAProblemThatNamesTheFault(t *testing.T) {
	r := newRemote(t)
	token := r.token(t, "careless", api.TokenCreate{Role: api.RoleWrite}).Secret
	for _, c := range []struct {
		route, body string
		code        api.Code
		words       string
	}{
		{"POST /v1/ledgers", `{"name":`, api.CodeInvalid, "JSON"},
		{"POST /v1/ledgers", `{"retension":"1d"}`, api.CodeInvalid, "retension"},
		{"POST /v1/ledgers", `{"name":"a/b","retention":"soon"}`, api.CodeInvalid, "retention"},
		{"POST /v1/ledgers", `{"name":"default"}`, api.CodeNameTaken, "existing_id"},
		{"POST /v1/secrets", `{"value":"hunter2\n"}`, api.CodeInvalid, "line break"},
		{"POST /v1/secrets", `{"value":["hunter2"]}`, api.CodeInvalid, "value"},
		{"POST /v1/secrets", `{"value":"` + strings.Repeat("x", 2<<20) + `"}`, api.CodeTooLarge, "too large"},
		{"POST /v1/sessions", `{"template_id":"nowhere"}`, api.CodeNotFound, r.info.ClusterID},
		{"PUT /v1/uploads/" + strings.Repeat("0", 64), "other bytes", api.CodeInvalid, "SHA-256"},
		{"GET /v1/sessions?cursor=!", "", api.CodeInvalid, "cursor"},
		{"GET /v1/sessions?label=team", "", api.CodeInvalid, "KEY=VALUE"},
		{"GET /v1/policies?label=a=1&label=a=2", "", api.CodeInvalid, "two values"},
		{"GET /v1/checkpoints?since=today", "", api.CodeInvalid, "since"},
		{"GET /v1/templates?limit=201", "", api.CodeInvalid, "limit"},
		{"GET /v1/nothing", "", api.CodeNoRoute, "/v1/nothing"},
	} {
		if got := r.send(t, c.route, token, c.body); got.code != c.code || !strings.Contains(got.body, c.words) || strings.Contains(got.body, "hunter2") {
			t.Errorf("%s %.40s: got %v, want %s and %q", c.route, c.body, got, c.code, c.words)
		}
	}
}

func TestRepeatedCreateMakesOneObject(t *testing.T) {
	r := newRemote(t)
	token := r.token(t, "repeats", api.TokenCreate{Role: api.RoleWrite})
	c := r.as(t, token)
	repeat := func(route, body string) {
		var all sync.WaitGroup
		for range 5 {
			all.Go(func() {
				if got := r.send(t, route, token.Secret, body, api.HeaderIdempotencyKey, route); got.status != http.StatusCreated {
					t.Errorf("%s: %v", route, got)
				}
			})
		}
		all.Wait()
	}
	repeat("POST /v1/sessions", fmt.Sprintf(`{"name":"one","template_id":%q}`, r.sharedTemplate(t).ID))
	defer func() { _ = c.Sessions.Purge(t.Context(), "one") }()
	repeat("POST /v1/checkpoints", `{"session_id":"one"}`)
	repeat("POST /v1/sessions/one/commands", `{"command":["true"]}`)
	checkpoints := testhost.Must(c.Checkpoints.List(t.Context()))(t)
	if commands := strings.Count(r.send(t, "GET /v1/sessions/one/commands", token.Secret, "").body, `"id"`); len(checkpoints) != 1 || commands != 1 {
		t.Fatalf("there are %d checkpoints and %d commands", len(checkpoints), commands)
	}
	repeat("POST /v1/sessions/one/restores", fmt.Sprintf(`{"checkpoint_id":%q}`, checkpoints[0].ID))
	if trash := strings.Count(r.send(t, "GET /v1/checkpoints?deleted=true", token.Secret, "").body, "before-restore-"); trash != 1 {
		t.Errorf("the session was rolled back %d times", trash)
	}
	if got := r.send(t, "POST /v1/checkpoints", token.Secret, `{"session_id":"one","name":"other"}`, api.HeaderIdempotencyKey, "POST /v1/checkpoints"); got.code != api.CodeKeyReused {
		t.Errorf("the same key with another body: %v", got)
	}
}

func TestListsArePaged(t *testing.T) {
	r := newRemote(t)
	token := r.token(t, "many", api.TokenCreate{Role: api.RoleWrite})
	c := r.as(t, token)
	for range catalog.PageSize + 1 {
		testhost.Must(c.Policies.Create(t.Context(), api.PolicyCreate{}))(t)
	}
	first := r.send(t, "GET /v1/policies", token.Secret, "").body
	if all := testhost.Must(c.Policies.List(t.Context()))(t); len(all) != catalog.PageSize+1 || strings.Count(first, `"id"`) != catalog.PageSize {
		t.Errorf("the list has %d, and its first page %d", len(all), strings.Count(first, `"id"`))
	}
}

func TestMetricsAndCheckFollowDoubtsAndHolds(t *testing.T) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }))
	defer upstream.Close()
	r := newRemote(t)
	token := r.token(t, "monitoring", api.TokenCreate{Role: api.RoleReadOnly, AllProjects: true}).Secret
	expect := func(exit int, present ...string) {
		t.Helper()
		text := r.send(t, "GET /v1/metrics", token, "").body
		for _, line := range present {
			if wanted := !strings.HasPrefix(line, "!"); strings.Contains(text, "\n"+strings.TrimPrefix(line, "!")) != wanted {
				t.Errorf("the metrics fail %q", line)
			}
		}
		check := exec.Command(r.Bin("cairn"), "check", "--endpoint", r.Endpoint)
		if out, _ := check.CombinedOutput(); check.ProcessState.ExitCode() != exit {
			t.Errorf("cairn check exited with %d, want %d: %s", check.ProcessState.ExitCode(), exit, out)
		}
	}
	s := r.Session(t, api.SessionCreate{TemplateID: r.Builtin(t).ID, PolicyID: r.Policy(t, map[string]api.EgressRule{
		"pay": {Host: "pay.test", ConnectTo: upstream.Listener.Addr().String()},
	})})
	expect(0, "cairn_doubts_open 0\n", "cairn_holds_open 0\n", `cairn_stage_seconds_count{operation="restore",stage="handshake"}`,
		`cairn_stage_seconds_count{operation="capture",stage="store"}`, `cairn_chunk_reads_total{result="miss"}`, `!cairn_chunk_reads_total{result="miss"} 0`)

	r.Try(t, s, "wget -O- --post-data=first http://pay.test/; wget -O- --post-data=reworded http://pay.test/")
	expect(2, "cairn_doubts_open 1\n", "cairn_holds_open 1\n", "!cairn_doubt_oldest_age_seconds 0\n", "!cairn_hold_oldest_age_seconds 0\n",
		`cairn_actions_total{outcome="in_doubt"} 1`)

	doubt := testhost.Must(r.Client.Actions(t.Context(), api.ActionFilter{Session: s.ID}))(t)[0]
	testhost.Must(r.Client.ResolveAction(t.Context(), doubt.ID, api.ActionResolve{}))(t)
	expect(0, "cairn_doubts_open 0\n", "cairn_holds_open 0\n", "cairn_hold_oldest_age_seconds 0\n")

	for _, probe := range []string{"GET /healthz", "GET /readyz"} {
		if got := r.send(t, probe, "", ""); got.status != http.StatusOK || got.body != "OK\n" {
			t.Errorf("%s: %v", probe, got)
		}
	}
}

func TestOversizedRequestsAreRefused(t *testing.T) {
	r := newRemote(t)
	for request, status := range map[string]int{
		"PUT /v1/uploads/" + strings.Repeat("0", 64) + " HTTP/1.1\r\nContent-Length: " + fmt.Sprint(64<<30+1): http.StatusRequestEntityTooLarge,
		"GET /v1/info HTTP/1.1\r\nPadding: " + strings.Repeat("x", 80<<10):                                    http.StatusRequestHeaderFieldsTooLarge,
	} {
		conn := testhost.Must(net.Dial("unix", strings.TrimPrefix(r.Endpoint, "unix://")))(t)
		go fmt.Fprint(conn, request, "\r\nHost: hostd\r\n\r\n")
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatal(err)
		}
		conn.Close()
		resp.Body.Close()
		if resp.StatusCode != status {
			t.Errorf("%.30s: got %s, want %d", request, resp.Status, status)
		}
	}
}
