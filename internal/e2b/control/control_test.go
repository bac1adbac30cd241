package control

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

// serve answers a request to the control API, with hostd in place of Cairn's.
func serve(t *testing.T, r *http.Request, hostd http.HandlerFunc) *httptest.ResponseRecorder {
	server := httptest.NewServer(hostd)
	t.Cleanup(server.Close)
	transport := &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
	}}
	w := httptest.NewRecorder()
	r.Header.Set("X-API-Key", api.FormatToken(api.DefaultProject, api.NewID("tok"), "secret"))
	New(sandbox.Cairn{Transport: transport}, nil).ServeHTTP(w, r)
	return w
}

func TestAPauseThatItsCallerLeavesGetsNoDeadlineBack(t *testing.T) {
	s := api.Session{
		Meta:  api.Meta{ID: api.NewID("ses"), Naming: api.Naming{Labels: map[string]string{sandbox.LabelSandbox: "true"}}},
		State: api.SessionRunning, Deadline: time.Now().Add(24 * time.Hour),
	}
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	var updates atomic.Int32
	serve(t, httptest.NewRequestWithContext(ctx, http.MethodPost, "/sandboxes/"+sandbox.ID(s.ID)+"/pause", nil), func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			updates.Add(1)
			leave() // hostd finishes a suspension all the same
		}
		_ = json.NewEncoder(w).Encode(s)
	})
	if updates.Load() != 1 {
		t.Errorf("got %d updates, want only the suspension", updates.Load())
	}
}

func TestABodyIsNotReadForAKeyThatIsNotValid(t *testing.T) {
	body := strings.NewReader(`{"templateID": "base"}`)
	got := serve(t, httptest.NewRequest(http.MethodPost, "/sandboxes", body), func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(http.StatusUnauthorized)
		_ = json.NewEncoder(w).Encode(api.Errorf(api.CodeUnauthenticated, "the token is not valid"))
	})
	if got.Code != http.StatusUnauthorized || int64(body.Len()) != body.Size() {
		t.Errorf("got %d, with %d of %d bytes unread", got.Code, body.Len(), body.Size())
	}
}

func TestAHostMaskMustBeAHost(t *testing.T) {
	for mask, valid := range map[string]bool{"": true, "app.test:${PORT}": true, "https://app.test": false, "a\r\nb": false, "a:${port}": false} {
		in := creation{TemplateID: "base"}
		in.Network.HostMask = mask
		if err := in.validate(); (err == nil) != valid {
			t.Errorf("%q: got %v", mask, err)
		}
	}
}
