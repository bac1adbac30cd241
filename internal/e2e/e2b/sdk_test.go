package e2b

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/examples/quickstart/payments/service"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestPublishedSDKsWorkUnchanged(t *testing.T) {
	s := newSite(t)
	t.Run("Python", func(t *testing.T) { run(t, s.python(t, "testdata/sync_sdk.py")) })
	t.Run("async Python", func(t *testing.T) { run(t, s.python(t, "testdata/async_sdk.py")) })
	t.Run("JavaScript", func(t *testing.T) { run(t, s.node(t, "testdata/sdk.mjs")) })

	t.Run("a sandbox made from a snapshot does not pay again", func(t *testing.T) {
		var charges atomic.Int32
		payments := service.New()
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			charges.Add(1)
			payments.ServeHTTP(w, r)
		}))
		defer server.Close()
		testhost.Must(s.Client.Policies.Create(t.Context(), api.PolicyCreate{Naming: api.Naming{Name: "payments"}, Egress: map[string]api.EgressRule{
			"pay": {Host: "pay.example.com", ConnectTo: server.Listener.Addr().String(), Routes: []api.Route{{Method: "POST", Path: "/v1/charges"}}},
		}}))(t)

		out := run(t, s.python(t, "../../../examples/e2b/pay_once.py"))
		first, second, _ := strings.Cut(strings.TrimPrefix(out, "first:  "), "second: ")
		if charges.Load() != 1 || first != second || !strings.Contains(first, "inv-1001") {
			t.Errorf("got %d charges, want 1 and the same receipt twice:\n%s", charges.Load(), out)
		}
	})

	sessions, checkpoints := testhost.Must(s.Client.Sessions.List(t.Context()))(t), testhost.Must(s.Client.Checkpoints.List(t.Context()))(t)
	if len(sessions)+len(checkpoints) > 0 {
		t.Errorf("left behind: %+v %+v", sessions, checkpoints)
	}
}
