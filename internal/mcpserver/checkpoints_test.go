package mcpserver

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// connect returns a model's end of a server that calls hostd.
func connect(t *testing.T, hostd http.Handler) *mcp.ClientSession {
	t.Helper()
	listener := httptest.NewServer(hostd)
	t.Cleanup(listener.Close)
	c, err := client.New(client.Config{Endpoint: listener.URL})
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := net.Pipe()
	served := make(chan error, 1)
	go func() {
		defer theirs.Close()
		served <- Serve(t.Context(), Config{Client: c}, theirs, theirs)
	}()
	model, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: ours, Writer: ours}, nil)
	if err != nil {
		_ = ours.Close()
		t.Fatalf("connect: %v, and the server ended with: %v", err, <-served)
	}
	t.Cleanup(func() {
		_ = model.Close()
		<-served
	})
	return model
}

func TestAForkOrARollbackBootsTheDiskOnlyWhenAsked(t *testing.T) {
	asked := make(chan map[string]any, 1)
	hostd := http.NewServeMux()
	hostd.HandleFunc("GET /v1/caller", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"role": %q}`, api.RoleWrite)
	})
	hostd.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		var body map[string]any
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		asked <- body
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(http.StatusConflict)
		fmt.Fprintf(w, `{"code": %q, "status": 409}`, api.CodeNoCapacity)
	})
	model := connect(t, hostd)

	for tool, arguments := range map[string]map[string]any{"fork": {"checkpoint": "old"}, "rollback": {"checkpoint": "old", "session": "agent"}} {
		for _, want := range []any{nil, true} {
			if want != nil {
				arguments["from_disk"] = want
			}
			result, err := model.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
			if err != nil || len(asked) == 0 {
				said, _ := json.Marshal(result)
				t.Fatalf("%s with %v did not reach hostd: %s, %v", tool, arguments, said, err)
			}
			if body := <-asked; body["from_disk"] != want || body["checkpoint_id"] != "old" {
				t.Errorf("%s with %v sent %v", tool, arguments, body)
			}
		}
	}
}
