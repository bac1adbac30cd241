package client

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestTraceparentIsPassedOnIfWellFormed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(api.Info{ClusterID: "clu_1", Version: r.Header.Get("Traceparent")})
	}))
	defer server.Close()
	const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	for value, want := range map[string]string{parent + "\r\n": parent, "": "", parent + "\nX: y": ""} {
		t.Setenv("TRACEPARENT", value)
		c, err := New(Config{Endpoint: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		if info, err := c.Info(t.Context()); err != nil || info.Version != want {
			t.Errorf("TRACEPARENT=%q: got %+v, %v, want %q", value, info, err, want)
		}
		c.Close()
	}
}
