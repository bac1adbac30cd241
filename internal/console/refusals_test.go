package console

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// mocked returns a way to serve a page whose calls of the API get what answer returns.
func mocked(t *testing.T, answer func(r *http.Request) any) func(serve func(*visit) error, form url.Values) *httptest.ResponseRecorder {
	hostd := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := answer(r)
		if p, ok := body.(*api.Problem); ok {
			w.Header().Set("Content-Type", "application/problem+json")
			w.WriteHeader(p.Status)
		}
		gatewaytest.Check(json.NewEncoder(w).Encode(body))
	}))
	t.Cleanup(hostd.Close)
	key := gatewaytest.Must(keyring.Load(filepath.Join(t.TempDir(), "key"), true))
	config := &Config{Guard: access.Guard{Key: key}, Transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", hostd.Listener.Addr().String())
		},
	}}
	return func(serve func(*visit) error, form url.Values) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		v := &visit{Config: config, w: w, r: httptest.NewRequestWithContext(t.Context(), http.MethodPost, home, nil), ctx: t.Context()}
		v.r.PostForm, v.api = form, gatewaytest.Must(v.client(""))
		v.r.SetPathValue("checkpoint", "golden")
		if err := serve(v); err != nil {
			t.Fatal(err)
		}
		return w
	}
}

func TestIncompatibleCheckpointIsOfferedFromItsDisk(t *testing.T) {
	send := mocked(t, func(r *http.Request) any {
		if body := gatewaytest.Must(io.ReadAll(r.Body)); r.Method == http.MethodPost && !strings.Contains(string(body), `"from_disk":true`) {
			return api.Errorf(api.CodeIncompatible, "it is for another driver")
		}
		return api.Checkpoint{Meta: api.Meta{ID: "ckp_a"}}
	})
	for notice, serve := range map[string]func(*visit) error{"forked": (*visit).fork, "rolled-back": (*visit).rollback} {
		offer, form := send(serve, url.Values{"count": {"2"}, "name": {"try"}, "session": {"agent"}, "once": {"first"}}).Body.String(), url.Values{}
		for _, field := range regexp.MustCompile(`name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(offer, -1) {
			form.Set(field[1], field[2])
		}
		if !strings.Contains(offer, "another driver") || form.Get("once") == "first" {
			t.Fatalf("the offer is:\n%s", offer)
		}
		if got := send(serve, form); !strings.Contains(got.Header().Get("Location"), notice) {
			t.Errorf("taking it gave %d, and not %q:\n%s", got.Code, notice, got.Body)
		}
	}
}

func TestStorageIsShownAgainstItsQuota(t *testing.T) {
	quota := api.Resources{StorageMiB: 100}
	projects := make(chan api.Project, 1)
	send := mocked(t, func(r *http.Request) any {
		if r.URL.Path == "/v1/project" {
			return <-projects
		}
		return api.Page[api.Checkpoint]{}
	})
	for want, project := range map[string]api.Project{
		"has no quota":      {},
		"25 MiB of 100 MiB": {Quota: quota, Usage: api.Resources{StorageMiB: 25}},
		"is at its quota":   {Quota: quota, Usage: quota},
		"the store is away": {Quota: quota, StorageError: "the store is away"},
	} {
		projects <- project
		if page := send((*visit).integrity, nil).Body.String(); !strings.Contains(page, want) {
			t.Errorf("%q is missing from:\n%s", want, page)
		}
	}
}

func TestInboxShowsAHoldWhoseActionIsGone(t *testing.T) {
	send := mocked(t, func(r *http.Request) any {
		if r.URL.Path == "/v1/inbox" {
			return api.Page[api.InboxItem]{Items: []api.InboxItem{{SessionName: "agent", Hold: &api.Hold{ActionID: "act_a"}}}}
		}
		return api.Errorf(api.CodeNotFound, "no such action")
	})
	if page := send((*visit).inbox, nil).Body.String(); !strings.Contains(page, "cannot be read: no such action") {
		t.Errorf("the inbox is:\n%s", page)
	}
}
