package terraform

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func listBlock(kind, name, arguments, filters string) string {
	return fmt.Sprintf("list \"cairn_%s\" %q {\n provider = cairn\n %s\n config {\n %s\n }\n}\n", kind, name, arguments, filters)
}

func querying(t *testing.T, h *testhost.Host) *workspace {
	w := newWorkspace(t, h).newest()
	w.configure(`provider "cairn" {}`)
	return w
}

// listed returns the names that one list block found, in order of name.
func listed(out, block string) (names []string) {
	for _, match := range regexp.MustCompile(`(?m)^list\.\w+\.`+block+` +id=\S+ +(\S+)$`).FindAllStringSubmatch(out, -1) {
		names = append(names, match[1])
	}
	slices.Sort(names)
	return names
}

// importsAll applies a plan that must import so many objects, and do nothing else.
func (w *workspace) importsAll(count int) {
	w.t.Helper()
	w.t.Log(w.read("generated.tf"))
	w.run(0, []string{"plan", "-out=plan"}, fmt.Sprintf("Plan: %d to import, 0 to add, 0 to change, 0 to destroy", count))
	w.run(0, []string{"apply", "plan"})
	w.planIsEmpty()
}

// removeAtEnd deletes what the shared hostd would otherwise keep running.
func removeAtEnd(t *testing.T, remove func(context.Context, string) error, ref string) {
	t.Cleanup(func() { must(t, remove(context.Background(), ref)) })
}

func TestQueryFindsWhatWasMadeByHandAndItsConfigurationImportsWithAnEmptyPlan(t *testing.T) {
	h := shared(t)
	w, c, ctx := querying(t, h), h.Client, t.Context()
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	w.cairn("secret", "set", "found-key", "--expires", "30d")
	w.cairn("webhook", "create", "found-hook", "--url", receiver.URL, "--secret", "found-key", "--event", "webhook.*")
	removeAtEnd(t, c.Webhooks.Delete, "found-hook")
	testhost.Must(c.Ledgers.Create(ctx, api.LedgerCreate{Naming: api.Naming{NamePrefix: "found-"}, Retention: "36h"}))(t)
	testhost.Must(c.Policies.Create(ctx, api.PolicyCreate{Naming: api.Naming{Name: "found-policy"}, Egress: map[string]api.EgressRule{
		"docs.v2": {Host: "Docs.test", RecordRequests: new(false)},
		"pay": {
			Host: "pay.test", Ports: []int{443}, NoEffectBody: api.FieldValues{"ok": "false"},
			Credential:          &api.Credential{SecretID: testhost.Must(c.Secrets.Get(ctx, "found-key"))(t).ID, Header: "Authorization", Prefix: "Bearer "},
			UpstreamIdempotency: &api.UpstreamIdempotency{Header: "Idempotency-Key", Window: "1h"},
			Routes: []api.Route{
				{Method: "POST", Path: "/b/{id}", Key: []string{"path.id"}, Provisional: &api.Provisional{Body: `{"status": "queued", "id": "{id}"}`}},
				{Path: "/a", TreatAs: api.TreatAsRead},
			},
		},
	}}))(t)

	w.write("page", "hello")
	w.cairn("template", "create", "found-template", "--image", "builtin", "--memory", "128", "--disk", "64", "--file", "/page=page",
		"--env", "A=${not} %{code}", "--ready-command", "true", "--build-policy", "found-policy")
	w.cairn("session", "create", "found-agent", "--template", "found-template", "--policy", "found-policy",
		"--env", "MODE=fast", "--metadata", "ticket=7", "--label", "team/name=billing", "--ttl", "1d", "--writes", "staged",
		"--checkpoint-every", "1h", "--recovery", "automatic")
	removeAtEnd(t, c.Sessions.Purge, "found-agent")
	w.cairn("checkpoint", "create", "found-agent", "--name", "found-golden")
	w.cairn("fork", "found-golden", "--name", "found-offline", "--policy", "", "--ledger-mode", "independent", "--from-disk")
	removeAtEnd(t, c.Sessions.Purge, "found-offline")
	w.cairn("fork", "--from-session", "found-agent", "--name", "found-live", "--wait-durable")
	removeAtEnd(t, c.Sessions.Purge, "found-live")

	var blocks strings.Builder
	for _, kind := range []string{"secret", "webhook", "ledger", "policy", "template", "session", "fork"} {
		blocks.WriteString(listBlock(kind, kind, "", `name_prefix = "found-"`))
	}
	// The live fork's capture is from the same session, and is left out.
	blocks.WriteString(listBlock("checkpoint", "checkpoint", "", fmt.Sprintf("session_id = %q", session(t, h, "found-agent").ID)))
	w.write("all.tfquery.hcl", blocks.String())
	out := w.run(0, []string{"query", "-generate-config-out=generated.tf"})
	for block, want := range map[string][]string{"session": {"found-agent"}, "fork": {"found-live", "found-offline"}, "checkpoint": {"found-golden"}} {
		if got := listed(out, block); !slices.Equal(got, want) {
			t.Errorf("the list %s has %q, want %q:\n%s", block, got, want, out)
		}
	}
	for _, want := range []string{
		"rule {", "route {", "file {", "ready_when {", `policy_id = ""`, `MODE = "fast"`,
		`checkpoint_every = "1h"`, `recovery = "automatic"`, "from_disk = true",
	} {
		if !says(want).MatchString(w.read("generated.tf")) {
			t.Errorf("the configuration lacks %s", want)
		}
	}
	w.importsAll(9)
}

func TestRecoveryPointsAreListedOnlyWithIncludeAutomatic(t *testing.T) {
	h := shared(t)
	w := querying(t, h)
	s := h.Session(t, api.SessionCreate{TemplateID: small(t, h).ID, Protection: api.Protection{CheckpointEvery: "1s"}})
	h.Sh(t, s, "echo work >/tmp/work")
	testhost.Eventually(t, "it has a recovery point", func() bool { return !session(t, h, s.Name).RecoveryPointAt.IsZero() })
	of := fmt.Sprintf("session_id = %q\n", s.ID)
	w.write("all.tfquery.hcl", listBlock("checkpoint", "plain", "", of)+listBlock("checkpoint", "all", "", of+"include_automatic = true"))
	if out := w.run(0, []string{"query"}); len(listed(out, "plain")) != 0 || len(listed(out, "all")) == 0 {
		t.Errorf("only the list all should have its points:\n%s", out)
	}
}

func TestATemplateWithNoPathsImportsAndTakesAFileWithTheSameContent(t *testing.T) {
	h := shared(t)
	w := querying(t, h)
	w.write("tool", "one")
	spec := testhost.Small.Spec
	spec.Files = map[string]api.File{
		"/tool":  {SHA256: testhost.Must(h.Client.UploadFile(t.Context(), w.path("tool")))(t).SHA256},
		"/empty": {Content: new("")},
		"/json":  {Content: new("{\n  \"b\": 1,\n  \"a\": [\"<\"]\n}\n")},
	}
	h.Template(t, "pathless", spec)
	w.write("all.tfquery.hcl", listBlock("template", "t", "", `name_prefix = "pathless"`))
	w.run(0, []string{"query", "-generate-config-out=generated.tf"})
	w.importsAll(1)

	w.write("generated.tf", regexp.MustCompile(`"sha256:\w+"`).ReplaceAllString(w.read("generated.tf"), `"tool"`))
	w.planIsEmpty()
	w.write("tool", "two")
	w.planShows("must be replaced")
}

func TestAListFiltersAcrossPagesAndSaysWhenItStopsShort(t *testing.T) {
	h := shared(t)
	w := querying(t, h)
	const many = 201 // one more than a page
	create := func(name string, labels map[string]string) *api.Policy {
		return testhost.Must(h.Client.Policies.Create(t.Context(), api.PolicyCreate{Naming: api.Naming{Name: name, Labels: labels}}))(t)
	}
	for i := range many {
		create(fmt.Sprint("paged-", i), map[string]string{"paged": fmt.Sprint(i % 100)})
	}
	create("paged-drill", map[string]string{api.LabelDrill: "d"})
	const paged = `name_prefix = "paged-"`
	w.write("all.tfquery.hcl", listBlock("policy", "all", "limit = 1000", paged)+
		listBlock("policy", "exact", fmt.Sprint("limit = ", many), paged)+
		listBlock("policy", "automatic", "limit = 1000", paged+"\ninclude_automatic = true")+
		listBlock("policy", "labelled", "", `labels = { paged = "0" }`)+
		listBlock("policy", "old", "", paged+"\n"+`until = "2020-01-01T00:00:00Z"`)+
		listBlock("policy", "few", "limit = 2", paged))
	out := w.run(0, []string{"query"}, "stops at 2.")
	for block, want := range map[string]int{"all": many, "exact": many, "automatic": many + 1, "labelled": 3, "old": 0, "few": 2} {
		if got := listed(out, block); len(got) != want {
			t.Errorf("the list %s has %d, want %d: %q", block, len(got), want, got)
		}
	}
	if n := strings.Count(out, "There are more results"); n != 1 || strings.Contains(out, "similar warning") {
		t.Errorf("want one warning of a limit:\n%s", out)
	}

	w.write("all.tfquery.hcl", listBlock("session", "s", "", `template_id = "small"`))
	w.run(1, []string{"query"}, `template_id: "small" is not an ID`)
}
