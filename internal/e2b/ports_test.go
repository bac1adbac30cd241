package e2b

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"golang.org/x/sync/semaphore"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/tunnel"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

const portHost = "8000-aaaaaaaaaaaaaaaaaaaa.example.com"

// newPort returns a way to call a port's own origin, which relays one request at a time.
// Behind it is a guest that redirects each request to wherever location says.
func newPort(t *testing.T, location func(*http.Request) string) func(http.Header) *httptest.ResponseRecorder {
	hostd := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, err := tunnel.Accept(w)
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		if r, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
			fmt.Fprintf(conn, "HTTP/1.1 307 Moved\r\nLocation: %s\r\nContent-Length: 0\r\n\r\n", location(r))
		}
	}))
	t.Cleanup(hostd.Close)
	c, err := sandbox.Cairn{Transport: &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, hostd.Listener.Addr().String())
	}}}.As("")
	if err != nil {
		t.Fatal(err)
	}
	rt := router{relays: semaphore.NewWeighted(1), log: slog.New(slog.DiscardHandler)}
	return func(header http.Header) *httptest.ResponseRecorder {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "https://"+portHost+"/dir/page", nil)
		r.Header = header
		sandbox.Handler(func(w http.ResponseWriter, r *http.Request) error {
			return rt.forward(w, r, target{port: 8000, ownOrigin: true}, &api.Session{Meta: api.Meta{ID: api.NewID("ses")}}, c)
		}).ServeHTTP(w, r)
		return w
	}
}

func TestAGuestCannotRedirectATokenToAnotherOrigin(t *testing.T) {
	call := newPort(t, func(r *http.Request) string { return r.Header.Get("To") })
	for to, want := range map[string]string{
		"next?a=b":                  "//" + portHost + "/dir/next?a=b",
		"http://" + portHost + "/a": "//" + portHost + "/a",
		`/\other.test`:              "//" + portHost + "/%5Cother.test",
		"https://other.test/":       "",
		"//other.test":              "",
		"https:other.test":          "",
	} {
		for _, token := range []string{headerAccessToken, headerTrafficToken} {
			got := call(http.Header{"To": {to}, token: {"secret"}})
			if got.Code != http.StatusTemporaryRedirect || got.Header().Get("Location") != want {
				t.Errorf("with %s, %q became %d %q, want %q", token, to, got.Code, got.Header().Get("Location"), want)
			}
		}
		if got := call(http.Header{"To": {to}}).Header().Get("Location"); got != to {
			t.Errorf("with no token, %q became %q", to, got)
		}
	}
}

func TestARequestPastTheLimitOnRelaysIsRefused(t *testing.T) {
	arrived, release, first := make(chan struct{}), make(chan struct{}), make(chan int)
	call := newPort(t, func(r *http.Request) string {
		if r.Header.Get("Hold") != "" {
			close(arrived)
			<-release
		}
		return "/"
	})
	go func() { first <- call(http.Header{"Hold": {"yes"}}).Code }()
	<-arrived
	during := call(http.Header{}).Code
	close(release)
	held := <-first
	after := call(http.Header{}).Code
	if during != http.StatusTooManyRequests || held != http.StatusTemporaryRedirect || after != held {
		t.Errorf("got %d, with %d during it and %d after it", held, during, after)
	}
}
