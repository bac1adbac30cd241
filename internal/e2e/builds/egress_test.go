package builds

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestBuildReadsUnderItsPolicyAndCannotAct(t *testing.T) {
	h := shared(t)
	var mu sync.Mutex
	var seen []string
	arrived, proceed := make(chan struct{}), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		seen = append(seen, fmt.Sprint(r.Method, " ", r.Host, r.URL.Path, " ", r.Header.Get("Key")))
		mu.Unlock()
		if r.URL.Path == "/first" {
			close(arrived)
			select {
			case <-proceed:
			case <-t.Context().Done():
			}
		}
	}))
	t.Cleanup(server.Close)
	address := server.Listener.Addr().String()
	secret := testhost.Must(h.Client.Secrets.Create(t.Context(), api.SecretCreate{Value: "sesame"}))(t)
	policy := *h.Policy(t, map[string]api.EgressRule{
		"index": {Host: "index.test", ConnectTo: address, Credential: &api.Credential{SecretID: secret.ID, Header: "Key", Env: "KEY", AllowPlaintext: true}},
		"cache": {Host: "cache.test", ConnectTo: address, Mode: api.ModeUnrecorded},
	})
	created := testhost.Must(h.Client.Templates.Create(t.Context(), api.TemplateCreate{TemplateSpec: api.TemplateSpec{
		Image: api.ImageBuiltin, MemoryMiB: 128, BuildPolicyID: policy, Setup: []string{
			`test "$KEY" = cairn-placeholder && wget -q http://index.test/first`,
			"wget -q --post-data x http://cache.test/put",
			"wget -q http://other.test/; wget -q http://cairn.internal/v1/actions; wget -q --post-data x http://index.test/publish",
		},
	}}))(t)
	ended := make(chan error, 1)
	go func() {
		_, err := h.Client.WaitTemplate(t.Context(), created.ID)
		ended <- err
	}()
	select {
	case <-arrived:
	case err := <-ended:
		t.Fatalf("the build ended before its first request: %v", err)
	}
	testhost.Eventually(t, "the template shows its step", func() bool {
		return *testhost.Must(h.Client.Templates.Get(t.Context(), created.ID))(t).Progress == api.BuildProgress{Stage: api.StageSetup, Step: 1, Steps: 3}
	})
	wantText(t, h.Client.Policies.Delete(t.Context(), policy), "is used by", created.Name)
	_, err := h.Client.Templates.Update(t.Context(), created.ID, api.TemplateUpdate{BuildPolicyID: new("")})
	wantText(t, err, "once it is ready")
	close(proceed)

	wantText(t, <-ended, "setup[2]", "403", `"GET other.test/"`, `"GET cairn.internal/v1/actions"`, `"POST index.test/publish"`, "has no ledger")
	mu.Lock()
	defer mu.Unlock()
	if want := []string{"GET index.test/first sesame", "POST cache.test/put "}; !slices.Equal(seen, want) {
		t.Errorf("the server saw %q, want %q", seen, want)
	}
	check(t, h.Client.Policies.Delete(t.Context(), policy))
}
