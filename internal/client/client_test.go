package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func newClient(t *testing.T, config Config) *Client {
	t.Helper()
	c, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	c.http.RetryWaitMin, c.http.RetryWaitMax = time.Millisecond, time.Millisecond
	t.Cleanup(c.Close)
	return c
}

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return newClient(t, Config{Endpoint: server.URL})
}

func reply(w http.ResponseWriter, body any) {
	if p, ok := body.(*api.Problem); ok {
		w.Header().Set("Content-Type", "application/problem+json")
		w.WriteHeader(p.Status)
	}
	_ = json.NewEncoder(w).Encode(body)
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestCreateKeepsOneKeyAcrossLostAndBrokenReplies(t *testing.T) {
	var mu sync.Mutex
	var keys []string
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		keys = append(keys, r.Header.Get(api.HeaderIdempotencyKey))
		var create api.LedgerCreate
		_ = json.NewDecoder(r.Body).Decode(&create)
		switch len(keys) {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, `{"id":`)
		case 3:
			reply(w, api.Errorf(api.CodeUnavailable, "etcd is away"))
		default:
			reply(w, api.Ledger{Meta: api.Meta{Naming: create.Naming}})
		}
	})
	for range 2 {
		got, err := c.Ledgers.Create(t.Context(), api.LedgerCreate{Naming: api.Naming{Name: "books"}})
		if err != nil || got.Name != "books" {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
	if len(keys) != 5 || keys[0] == "" || len(slices.Compact(slices.Clone(keys[:4]))) != 1 || keys[4] == keys[0] {
		t.Errorf("keys are %q: want four the same, then a new one", keys)
	}
}

func TestOnlyOutagesAreRetried(t *testing.T) {
	for code, want := range map[api.Code]int32{api.CodeInternal: 1, api.CodeNameTaken: 1, api.CodeUnavailable: retryMax + 1} {
		var calls atomic.Int32
		c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			reply(w, api.Errorf(code, "no"))
		})
		if _, err := c.Sessions.Get(t.Context(), "a"); !api.HasCode(err, code) || calls.Load() != want {
			t.Errorf("%s: got %v after %d calls, want that code after %d", code, err, calls.Load(), want)
		}
	}
}

func TestAnotherServersAnswerIsNeverNotFound(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"plain 404": http.NotFound,
		"JSON 404":  func(w http.ResponseWriter, _ *http.Request) { http.Error(w, `{"code":"not_found"}`, 404) },
		"web page":  func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"empty":     func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") },
		"redirect": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/elsewhere" {
				t.Error("the redirect was followed")
			}
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		},
	} {
		_, err := serve(t, handler).Info(t.Context())
		wantError(t, err, "check that hostd is running")
		if api.HasCode(err, api.CodeNotFound) {
			t.Errorf("%s was taken for not found", name)
		}
	}
}

func TestDeleteSucceedsIfOnlyItsReplyWasLost(t *testing.T) {
	var calls atomic.Int32
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
		reply(w, api.Errorf(api.CodeNotFound, "no such session"))
	})
	if err := c.Sessions.Purge(t.Context(), "a"); err != nil {
		t.Errorf("the retried delete: %v", err)
	}
	if err := c.Sessions.Purge(t.Context(), "a"); !api.HasCode(err, api.CodeNotFound) {
		t.Errorf("a second delete: got %v, want not found", err)
	}
}

func TestListFollowsCursorsPastEmptyPages(t *testing.T) {
	pages := map[string]api.Page[api.Action]{
		"":    {Items: []api.Action{{ID: "1"}}, NextCursor: "a&b"},
		"a&b": {NextCursor: "c"},
		"c":   {Items: []api.Action{{ID: "2"}}},
	}
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Get("session") != "s" || query.Has("state") {
			t.Errorf("the query is %q", r.URL.RawQuery)
		}
		reply(w, pages[r.URL.Query().Get("cursor")])
	})
	got, err := c.Actions(t.Context(), api.ActionFilter{Session: "s"})
	if err != nil || len(got) != 2 || got[1].ID != "2" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestARefCannotNameAnotherRoute(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		reply(w, api.Errorf(api.CodeNotFound, "%s", r.RequestURI))
	})
	wantError(t, c.Sessions.Delete(t.Context(), "a/../b?purge=true"), "/v1/sessions/a%2F..%2Fb%3Fpurge=true")
	for _, ref := range []string{"", ".", ".."} {
		wantError(t, c.Sessions.Delete(t.Context(), ref), "not a name or an ID")
	}
}

func TestWaitReturnsTheObjectsOwnError(t *testing.T) {
	var calls atomic.Int32
	c := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) < 3 {
			reply(w, api.Template{State: api.TemplateBuilding})
			return
		}
		reply(w, api.Template{State: api.TemplateFailed, Error: api.Errorf(api.CodeGuestFailed, "setup failed")})
	})
	if got, err := c.WaitTemplate(t.Context(), "t"); got == nil || !api.HasCode(err, api.CodeGuestFailed) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestUploadIsResentWholeAndThenSkipped(t *testing.T) {
	content := strings.Repeat("cairn", 100_000)
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	var puts atomic.Int32
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			if puts.Add(1) == 1 {
				_, _ = io.CopyN(io.Discard, r.Body, 1000)
				panic(http.ErrAbortHandler)
			}
			if body, _ := io.ReadAll(r.Body); string(body) != content {
				t.Errorf("got %d bytes, want %d", len(body), len(content))
			}
		} else if puts.Load() == 0 {
			reply(w, api.Errorf(api.CodeNotFound, "no such upload"))
			return
		}
		reply(w, api.Upload{SHA256: filepath.Base(r.URL.Path)})
	})
	for range 2 {
		if got, err := c.UploadFile(t.Context(), path); err != nil || !api.IsSHA256(got.SHA256) || puts.Load() != 2 {
			t.Fatalf("got %+v, %v, after %d PUTs", got, err, puts.Load())
		}
	}
	_, err := c.UploadFile(t.Context(), t.TempDir())
	wantError(t, err, "not a regular file")
}

func TestRunKillsTheCommandWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var signal atomic.Value
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch filepath.Base(r.URL.Path) {
		case "commands":
			reply(w, api.Command{ID: "c"})
		case "output":
			cancel()
			<-r.Context().Done()
		case "signal":
			var s api.Signal
			_ = json.NewDecoder(r.Body).Decode(&s)
			signal.Store(s.Name)
		}
	})
	_, err := c.Run(ctx, "s", api.CommandCreate{Command: []string{"sleep", "1000"}}, Stdio{})
	if !errors.Is(err, context.Canceled) || signal.Load() != "SIGKILL" {
		t.Errorf("got %v, and signal %v", err, signal.Load())
	}
}
