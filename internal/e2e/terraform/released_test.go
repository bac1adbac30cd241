package terraform

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// Each directory of testdata/released is a small cluster as a release stored it:
// a configuration, its state, a backup of etcd, the key, the host's record, and
// the store less its packs, which have fixtures of their own. Never change one.
// When a format changes, copy main.tf to a new directory and record that:
//
//	make test PKG='./internal/provider -args -record=2' RUN=TestWhatReleasesStored
var record = flag.String("record", "", "record this directory of testdata/released")

const (
	released = "testdata/released"
	pay      = "wget -qO- --header 'Content-Type: application/json' --post-data '{\"invoice\": \"%s\"}' http://pay.test/charges"
)

// standIn points the policy at a service that answers with name, and whether it got the secret.
func standIn(t *testing.T, h *testhost.Host, name string) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, name, " ", r.Header.Get("Authorization") == "recorded-secret")
	}))
	t.Cleanup(service.Close)
	egress := testhost.Must(h.Client.Policies.Get(t.Context(), "agent"))(t).Egress
	rule := egress["pay"]
	rule.ConnectTo = service.Listener.Addr().String()
	egress["pay"] = rule
	testhost.Must(h.Client.Policies.Update(t.Context(), "agent", api.PolicyUpdate{Egress: &egress}))(t)
}

// shown is what the API says of every object.
func shown(t *testing.T, h *testhost.Host) (all any) {
	c, ctx := h.Client, t.Context()
	text := testhost.Must(json.Marshal(map[string]any{
		"templates": testhost.Must(c.Templates.List(ctx))(t), "sessions": testhost.Must(c.Sessions.List(ctx))(t),
		"checkpoints": testhost.Must(c.Checkpoints.List(ctx))(t), "policies": testhost.Must(c.Policies.List(ctx))(t),
		"secrets": testhost.Must(c.Secrets.List(ctx))(t), "ledgers": testhost.Must(c.Ledgers.List(ctx))(t),
		"tokens": testhost.Must(c.Tokens(ctx))(t), "actions": testhost.Must(c.Actions(ctx, api.ActionFilter{}))(t),
		"restore": testhost.Must(c.FindRestore(ctx, "incident"))(t),
	}))(t)
	must(t, json.Unmarshal(text, &all))
	return all
}

func recordRelease(t *testing.T, dir string) {
	h := testhost.Start(t)
	w := newWorkspace(t, h)
	w.write("main.tf", string(testhost.Must(os.ReadFile(filepath.Join(dir, "main.tf")))(t)))
	w.run(0, apply())
	standIn(t, h, "then")
	agent := testhost.Must(h.Client.Sessions.Get(t.Context(), "agent"))(t)
	h.Sh(t, agent, fmt.Sprintf(pay, "old"))
	h.Checkpoint(t, agent)
	token := testhost.Must(h.Client.CreateToken(t.Context(), api.TokenCreate{Role: api.RoleReadOnly}))(t).Secret
	must(t, h.Shutdown())
	h.Restart(t)
	var backup bytes.Buffer
	must(t, h.Client.Backup(t.Context(), &backup, nil))
	for name, content := range map[string][]byte{
		"backup.jsonl.gz": backup.Bytes(), "terraform.tfstate": []byte(w.read("terraform.tfstate")), "token": []byte(token),
		"api.json":    testhost.Must(json.MarshalIndent(shown(t, h), "", " "))(t),
		"cluster.key": testhost.Must(os.ReadFile(filepath.Join(h.DataDir, "cluster.key")))(t),
		"host.json":   testhost.Must(os.ReadFile(filepath.Join(h.DataDir, "host.json")))(t),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	must(t, os.CopyFS(filepath.Join(dir, "store"), os.DirFS(filepath.Join(h.DataDir, "store"))))
	must(t, os.RemoveAll(filepath.Join(dir, "store", "packs")))
}

// lost lists where now lacks what then had. A later release may add to it.
func lost(at string, then, now any) (paths []string) {
	switch then := then.(type) {
	case map[string]any:
		now, _ := now.(map[string]any)
		for key, value := range then {
			paths = append(paths, lost(at+"."+key, value, now[key])...)
		}
	case []any:
		now, _ := now.([]any)
		if len(now) != len(then) {
			return []string{at}
		}
		for i := range then {
			paths = append(paths, lost(fmt.Sprint(at, ".", i), then[i], now[i])...)
		}
	default:
		if then != now {
			return []string{fmt.Sprintf("%s: %v is now %v", at, then, now)}
		}
	}
	return paths
}

// recordsAreWhole checks the fields that the API does not show, such as snapshots and marks.
func recordsAreWhole(t *testing.T, backup string) {
	kinds := map[string]func() any{
		"template": func() any { return new(catalog.Template) }, "session": func() any { return new(catalog.Session) },
		"checkpoint": func() any { return new(catalog.Checkpoint) },
	}
	file := testhost.Must(os.ReadFile(backup))(t)
	seen := map[string]bool{}
	for lines := json.NewDecoder(testhost.Must(gzip.NewReader(bytes.NewReader(file)))(t)); lines.More(); {
		var entry struct {
			Key   string
			Value json.RawMessage
		}
		must(t, lines.Decode(&entry))
		kind, _, _ := strings.Cut(strings.TrimPrefix(entry.Key, "/cairn/objects/"), "/")
		if kinds[kind] == nil {
			continue
		}
		var then, now any
		typed := kinds[kind]()
		must(t, errors.Join(catalog.Decode([]byte(entry.Key), entry.Value, typed), catalog.Decode([]byte(entry.Key), entry.Value, &then)))
		must(t, json.Unmarshal(testhost.Must(json.Marshal(typed))(t), &now))
		seen[kind] = true
		if len(lost(entry.Key, then, now)) > 0 {
			t.Errorf("lost: %q", lost(entry.Key, then, now))
		}
	}
	if len(seen) != len(kinds) {
		t.Errorf("the backup has only %v", seen)
	}
}

func TestWhatReleasesStoredStillOpens(t *testing.T) {
	t.Parallel()
	if *record != "" {
		recordRelease(t, filepath.Join(released, *record))
	}
	for _, release := range testhost.Must(os.ReadDir(released))(t) {
		t.Run(release.Name(), func(t *testing.T) {
			h := testhost.New(t)
			must(t, os.CopyFS(h.DataDir, os.DirFS(filepath.Join(released, release.Name()))))
			read := func(name string) []byte { return testhost.Must(os.ReadFile(filepath.Join(h.DataDir, name)))(t) }
			backup := filepath.Join(h.DataDir, "backup.jsonl.gz")
			if out, err := exec.Command(h.Bin("hostd"), "restore", "--data-dir", h.DataDir, backup).CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			h.Restart(t)
			recordsAreWhole(t, backup)
			var then any
			must(t, json.Unmarshal(read("api.json"), &then))
			if paths := lost("", then, shown(t, h)); len(paths) > 0 {
				t.Errorf("lost: %q", paths)
			}
			reader := testhost.Must(client.New(client.Config{Endpoint: h.Endpoint, Token: string(read("token"))}))(t)
			testhost.Must(reader.Sessions.List(t.Context()))(t)

			// A refresh would rightly find that the packs are gone.
			w := newWorkspace(t, h)
			w.write("main.tf", string(read("main.tf")))
			w.write("terraform.tfstate", string(read("terraform.tfstate")))
			w.run(0, []string{"plan", "-detailed-exitcode", "-refresh=false"})
			w.newest().run(0, []string{"plan", "-detailed-exitcode", "-refresh=false"})

			testhost.Must(h.Client.SetQuarantine(t.Context(), false))(t)
			standIn(t, h, "now")
			s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID, PolicyID: new("agent"), LedgerID: "billing"})
			for invoice, want := range map[string]string{"old": "then true", "new": "now true"} {
				if got := h.Sh(t, s, fmt.Sprintf(pay, invoice)); got != want {
					t.Errorf("paying the %s invoice gave %q, want %q", invoice, got, want)
				}
			}
		})
	}
}
