package routes

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestTokenGivesNoMoreThanItsMakerHas(t *testing.T) {
	r := newRemote(t)
	admin := r.as(t, r.token(t, "rights", api.TokenCreate{Role: api.RoleAdmin, TTL: "1h"}))
	made := testhost.Must(admin.CreateToken(t.Context(), api.TokenCreate{Role: api.RoleWrite, TTL: "30d"}))(t)
	if life := made.ExpiresAt.Sub(made.CreatedAt).Hours(); life <= 0 || life > 1 {
		t.Errorf("a token that lasts an hour made one that lasts %.1f", life)
	}
	writer := r.as(t, made)
	_, err := writer.CreateToken(t.Context(), api.TokenCreate{Role: api.RoleReadOnly})
	wantCode(t, "a writer making a reader", err, api.CodeForbidden)
	wantCode(t, "a writer revoking a writer", writer.RevokeToken(t.Context(), made.ID), api.CodeForbidden)
	_, err = admin.CreateToken(t.Context(), api.TokenCreate{Role: api.RoleReadOnly, AllProjects: true})
	wantCode(t, "a project's admin making a token for all", err, api.CodeForbidden)
	_, err = admin.SetQuota(t.Context(), api.ProjectUpdate{MaxSessions: new(0)})
	wantCode(t, "a project's admin lifting its quota", err, api.CodeForbidden)

	everywhere := r.token(t, "platform", api.TokenCreate{Role: api.RoleAdmin, AllProjects: true})
	if got := r.send(t, "PATCH /v1/project", everywhere.Secret, `{"max_sessions":3}`, api.HeaderProject, "rights"); got.status != http.StatusOK {
		t.Errorf("an admin of all projects setting a quota: %v", got)
	}
	brief := r.as(t, r.token(t, "rights", api.TokenCreate{Role: api.RoleWrite, TTL: "1ms"}))
	testhost.Eventually(t, "the token expires", func() bool {
		_, err := brief.Info(t.Context())
		return api.HasCode(err, api.CodeUnauthenticated)
	})
}

func TestSingleSessionTokenWorksInItsSession(t *testing.T) {
	r := newRemote(t)
	s := start(t, r.local(t, "single"), api.SessionCreate{Naming: api.Naming{Name: "mine"}, TemplateID: r.sharedTemplate(t).ID})
	c := r.as(t, r.token(t, "single", api.TokenCreate{Role: api.RoleSession, SessionID: "mine"}))
	for _, ref := range []string{s.ID, s.Name} {
		if code, err := c.Run(t.Context(), ref, api.CommandCreate{Command: []string{"sh", "-c", "exit 5"}}, client.Stdio{}); code != 5 || err != nil {
			t.Errorf("running in %s: exit code %d, %v", ref, code, err)
		}
	}
}

func TestTokenIsStoredOnlyAsAHashYetSurvivesARetry(t *testing.T) {
	r := newRemote(t)
	admin := r.token(t, "hashed", api.TokenCreate{Role: api.RoleAdmin})
	var first, second api.Token
	for _, token := range []*api.Token{&first, &second} {
		got := r.send(t, "POST /v1/tokens", admin.Secret, `{"role":"write"}`, api.HeaderIdempotencyKey, "a key that only the caller has")
		if err := json.Unmarshal([]byte(got.body), token); err != nil {
			t.Fatal(got)
		}
	}
	if first.Secret == "" || first.Secret != second.Secret || len(testhost.Must(r.as(t, admin).Tokens(t.Context()))(t)) != 2 {
		t.Fatalf("a repeated create gave %+v and then %+v", first, second)
	}
	testhost.Must(r.as(t, &second).Info(t.Context()))(t)

	stored := []byte(r.send(t, "GET /v1/tokens", admin.Secret, "").body + r.Log())
	err := filepath.WalkDir(filepath.Join(r.DataDir, "etcd"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(path, ".tmp") {
			stored = append(stored, testhost.Must(os.ReadFile(path))(t)...)
		}
		return err
	})
	if err != nil || !bytes.Contains(stored, []byte("/token/hashed/"+first.ID)) {
		t.Fatalf("the search did not reach the token's record: %v", err)
	}
	for _, secret := range []string{first.Secret[strings.LastIndex(first.Secret, ":")+1:], "a key that only the caller has"} {
		if bytes.Contains(stored, []byte(secret)) {
			t.Errorf("%q is in etcd, a list or the log", secret)
		}
	}
}

func TestQuotaHoldsUnderConcurrentCreates(t *testing.T) {
	r := newRemote(t)
	c, template := r.local(t, "limited"), r.sharedTemplate(t)
	create := func() error {
		_, err := c.Sessions.Create(t.Context(), api.SessionCreate{TemplateID: template.ID, DesiredState: api.DesiredSuspended})
		return err
	}
	testhost.Must(c.SetQuota(t.Context(), api.ProjectUpdate{MaxSessions: new(5)}))(t)
	var made atomic.Int64
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() {
			if err := create(); err == nil {
				made.Add(1)
			} else {
				wantCode(t, "over the quota", err, api.CodeQuota)
			}
		})
	}
	all.Wait()
	if usage := testhost.Must(c.Usage(t.Context()))(t).Usage; made.Load() != 5 || usage != (api.Resources{Sessions: 5, MemoryMiB: 5 * 256}) {
		t.Fatalf("made %d sessions, and the usage is %+v", made.Load(), usage)
	}

	testhost.Must(c.SetQuota(t.Context(), api.ProjectUpdate{MaxSessions: new(0), MaxMemoryMiB: new(int64(6*256 - 1))}))(t)
	err := create()
	wantCode(t, "over the memory quota", err, api.CodeQuota)
	if err == nil || !strings.Contains(err.Error(), "1280 of its quota of 1535") {
		t.Errorf("the refusal does not give the figures: %v", err)
	}
	_, err = c.Templates.Create(t.Context(), api.TemplateCreate{TemplateSpec: api.TemplateSpec{Image: api.ImageBuiltin, MemoryMiB: 2048}})
	wantCode(t, "a build over the memory quota", err, api.CodeQuota)
	if err := c.Sessions.Purge(t.Context(), testhost.Must(c.Sessions.List(t.Context()))(t)[0].ID); err != nil {
		t.Fatal(err)
	}
	if err := create(); err != nil {
		t.Errorf("after deleting a session: %v", err)
	}
}

func TestSharedTemplateCanBeUsedButNotChangedByOthers(t *testing.T) {
	r := newRemote(t)
	template, other := r.sharedTemplate(t), r.as(t, r.token(t, "borrower", api.TokenCreate{Role: api.RoleAdmin}))
	for _, ref := range []string{template.ID, "default/" + template.Name} {
		if got := testhost.Must(other.Templates.Get(t.Context(), ref))(t); got.ID != template.ID {
			t.Errorf("%s found %s", ref, got.ID)
		}
		_, err := other.Templates.Update(t.Context(), ref, api.TemplateUpdate{Shared: new(false)})
		wantCode(t, "changing "+ref, err, api.CodeNotFound)
		wantCode(t, "deleting "+ref, other.Templates.Delete(t.Context(), ref), api.CodeNotFound)
	}
	s := start(t, other, api.SessionCreate{TemplateID: template.ID, DesiredState: api.DesiredSuspended})
	if listed := testhost.Must(other.SharedTemplates(t.Context()))(t); len(listed) != 1 || listed[0].ID != template.ID {
		t.Errorf("the shared templates are %v, want only %s", listed, template.ID)
	}

	testhost.Must(r.Client.Templates.Update(t.Context(), template.ID, api.TemplateUpdate{Shared: new(false)}))(t)
	_, err := other.Sessions.Create(t.Context(), api.SessionCreate{TemplateID: template.ID})
	wantCode(t, "using it once it is no longer shared", err, api.CodeNotFound)
	if listed := testhost.Must(other.SharedTemplates(t.Context()))(t); len(listed) != 0 {
		t.Errorf("still listed: %v", listed)
	}
	if got := testhost.Must(other.Sessions.Update(t.Context(), s.ID, api.SessionUpdate{DesiredState: new(api.DesiredActive)}))(t); got.State != api.SessionRunning {
		t.Errorf("a session made while it was shared is %s", got.State)
	}
}

func TestPrintedVariablesAreAllThatARemoteCallerNeeds(t *testing.T) {
	r := newRemote(t)
	script := `set -e; cairn=$1
		variables=$("$cairn" token create --endpoint "$2" --project remote --role admin --name printed)
		eval "$variables"; echo "$CAIRN_ENDPOINT"
		"$cairn" token list; "$cairn" project show; "$cairn" host list; "$cairn" check
		"$cairn" token revoke "$CAIRN_TOKEN"; ! "$cairn" token list`
	out, err := exec.Command("sh", "-c", script, "sh", r.Bin("cairn"), r.Endpoint).CombinedOutput()
	for _, want := range []string{r.info.Endpoint, "printed", "0 of any", r.info.HostID, "Project remote is well", "it was revoked"} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("%v: want %q in:\n%s", err, want, out)
		}
	}
}

func TestListenerNeedsTLSAndAnExplicitChoiceOfEmulation(t *testing.T) {
	r := newRemote(t)
	resp, err := http.Get(strings.Replace(r.info.Endpoint, "https", "http", 1) + "/v1/info")
	if err == nil {
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusBadRequest {
			t.Errorf("plain HTTP got %s", resp.Status)
		}
	}
	// With no Firecracker to be found, auto can only emulate.
	serve := exec.Command(r.Bin("hostd"), "serve", "--data-dir", r.DataDir, "--assets-dir", t.TempDir(), "--listen", "127.0.0.1:0")
	path := t.TempDir()
	if err := os.Symlink(testhost.Must(exec.LookPath("qemu-system-x86_64"))(t), filepath.Join(path, "qemu-system-x86_64")); err != nil {
		t.Fatal(err)
	}
	serve.Env = []string{"PATH=" + path}
	if out, err := serve.CombinedOutput(); err == nil || !strings.Contains(string(out), "pass --vmm qemu") {
		t.Errorf("%v: %s", err, out)
	}
}
