package client

import (
	"context"
	"encoding/pem"
	"io/fs"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestPastedSettingsAreAccepted(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply(w, api.Info{ClusterID: strings.Join([]string{r.URL.Path, r.Header.Get("Authorization"), r.Header.Get(api.HeaderProject)}, " ")})
	}))
	server.Config.ErrorLog = quiet()
	server.StartTLS()
	defer server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	ca = "\ufeff" + strings.ReplaceAll(ca, "\n", "\r\n")
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, []byte(ca), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(EnvEndpoint, server.URL+"/")
	t.Setenv(EnvToken, "\ufefftoken\r\n")
	t.Setenv(EnvProject, "overridden")
	for _, given := range []string{ca, file} {
		t.Setenv(EnvCACert, given)
		info, err := newClient(t, Config{Project: "team"}.OrEnv()).Info(t.Context())
		if err != nil || info.ClusterID != "/v1/info Bearer token team" {
			t.Errorf("got %+v, %v", info, err)
		}
	}
	failsAtOnce(t, server.URL, "give its CA certificate")
}

func quiet() *log.Logger { return slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) }

func failsAtOnce(t *testing.T, endpoint, text string) {
	t.Helper()
	var attempts int
	c := newClient(t, Config{Endpoint: endpoint, Trace: func(_ context.Context, call Call) { attempts = call.Attempts }})
	_, err := c.Info(t.Context())
	wantError(t, err, text)
	if attempts != 1 {
		t.Errorf("%s was tried %d times", endpoint, attempts)
	}
}

func TestBadSettingsAreNamedWithoutQuotingSecrets(t *testing.T) {
	for want, config := range map[string]Config{
		"endpoint: \"unix://hostd.sock\" needs an absolute path": {Endpoint: "unix://hostd.sock"},
		"neither unix":        {Endpoint: "cairn.example:7443"},
		"in the clear":        {Endpoint: "http://cairn.example"},
		"give a token":        {Endpoint: "https://me:hunter2@cairn.example"},
		"token: holds a line": {Token: "hunter2\nX-Other: 1"},
		"no PEM certificate":  {CACert: "-----BEGIN CERTIFICATE-----"},
		"project: ":           {Project: "a b"},
	} {
		_, err := New(config)
		wantError(t, err, want)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v quotes a secret", err)
		}
	}
}

func TestAHostdThatWasNeverThereFailsAtOnce(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	failsAtOnce(t, "unix://"+socket, "hostd serve")

	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: socket})
	if err != nil {
		t.Fatal(err)
	}
	listener.SetUnlinkOnClose(false)
	listener.Close()
	failsAtOnce(t, "unix://"+socket, "connection refused")
}

// Tests run as root, whom no socket refuses.
func TestARefusedUserIsToldOfTheGroup(t *testing.T) {
	c := newClient(t, Config{Endpoint: "unix://" + filepath.Join(t.TempDir(), "s")})
	wantError(t, c.explain(t.Context(), &net.OpError{Op: "dial", Err: fs.ErrPermission}), "usermod -aG cairn")
}

func TestARestartIsWaitedOut(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "s")
	start := func() *http.Server {
		listener, err := net.Listen("unix", socket)
		if err != nil {
			t.Fatal(err)
		}
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { reply(w, api.Info{ClusterID: "c"}) })}
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(func() { server.Close() })
		return server
	}
	first := start()
	c := newClient(t, Config{Endpoint: "unix://" + socket})
	if _, err := c.Info(t.Context()); err != nil {
		t.Fatal(err)
	}
	first.Close()

	check, failures := c.http.CheckRetry, 0
	c.http.CheckRetry = func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		failures++
		if failures == 3 {
			start()
		}
		return check(ctx, resp, err)
	}
	if _, err := c.Info(t.Context()); err != nil || failures < 3 {
		t.Errorf("got %v after %d attempts", err, failures)
	}
}
