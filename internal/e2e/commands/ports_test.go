package commands

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// overSocket is a plain HTTP client for hostd, which follows no redirect.
func (c terminal) overSocket() *http.Client {
	return &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", strings.TrimPrefix(c.Endpoint, "unix://"))
		}},
	}
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (c terminal) call(method, path, body string, header http.Header) answer {
	req := testhost.Must(http.NewRequestWithContext(c.t.Context(), method, "http://hostd"+path, strings.NewReader(body)))(c.t)
	req.Header = header
	resp, err := c.overSocket().Do(req)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(text)}
}

func (c terminal) webSocket(url string, through *http.Client) (socket *websocket.Conn, echo func(string)) {
	socket, _, err := websocket.Dial(c.t.Context(), url, &websocket.DialOptions{HTTPClient: through}) //nolint:bodyclose // the socket owns it
	check(c.t, err)
	c.t.Cleanup(func() { _ = socket.CloseNow() })
	return socket, func(text string) {
		check(c.t, socket.Write(c.t.Context(), websocket.MessageText, []byte(text)))
		if _, got, err := socket.Read(c.t.Context()); string(got) != text {
			c.t.Fatalf("sent %q and got %q, %v", text, got, err)
		}
	}
}

func TestPorts(t *testing.T) {
	s := newTerminal(t).workload("web", api.Limits{})
	const prefix = "/v1/sessions/web/ports/8080"

	t.Run("pass on any request, less the caller's credentials", func(t *testing.T) {
		c := newTerminal(t)
		token := testhost.Must(c.Client.CreateToken(t.Context(), api.TokenCreate{Role: api.RoleSession, SessionID: s.ID}))(t).Secret
		for method, forGuest := range map[string][]string{"POST": nil, "PROPFIND": {"Basic YTpi"}} {
			const uri = "/mirror/a%2Fb%20c?x=1;y"
			got := c.call(method, prefix+uri, "sent", http.Header{
				"Authorization": {"Bearer " + token}, "Cookie": {"sso=" + token}, api.HeaderGuestAuthorization: forGuest,
			})
			var seen struct {
				Method, Host, URI, Body string
				Header                  http.Header
			}
			if json.Unmarshal([]byte(got.body), &seen) != nil || seen.Method != method || seen.URI != uri || seen.Body != "sent" || seen.Host != "localhost:8080" {
				t.Errorf("%s: got %+v", method, got)
			}
			if strings.Contains(got.body, token) || fmt.Sprint(seen.Header["Authorization"]) != fmt.Sprint(forGuest) {
				t.Errorf("the guest saw %v", seen.Header)
			}
		}
	})

	t.Run("give a page no say over the API's origin", func(t *testing.T) {
		c := newTerminal(t)
		asked := url.Values{"Set-Cookie": {"a=b"}, "Access-Control-Allow-Origin": {"*"}, "Service-Worker-Allowed": {"/"}, "Etag": {"kept"}}
		got := c.call("GET", prefix+"/mirror/?"+asked.Encode(), "", nil).header
		for name := range asked {
			if (got.Get(name) != "") != (name == "Etag") {
				t.Errorf("%s is %q", name, got.Get(name))
			}
		}
		if got.Get("Content-Security-Policy") != "sandbox" || got.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("got %v", got)
		}
		for location, want := range map[string]string{
			"next/?a=b":                   prefix + "/mirror/next/?a=b",
			"http://localhost:8080/login": prefix + "/login",
			"/v1/sessions":                prefix + "/v1/sessions",
			"/%2e%2e/%2e%2e/commands":     prefix + "/commands",
			"//hostd/v1/sessions":         "",
		} {
			got := c.call("POST", prefix+"/mirror/?Location="+url.QueryEscape(location), "", nil)
			if got.status != 307 || got.header.Get("Location") != want || (want == "") != (got.header.Get(api.HeaderGuestLocation) == location) {
				t.Errorf("a redirect to %s became %d %v", location, got.status, got.header)
			}
		}
	})

	t.Run("say when nothing listens", func(t *testing.T) {
		c := newTerminal(t)
		if got := c.call("GET", "/v1/sessions/web/ports/81/", "", nil); got.status != 502 || !strings.Contains(got.body, "port 81") {
			t.Errorf("got %+v", got)
		}
		if got := c.call("GET", "/v1/sessions/web/ports/65536/", "", nil); got.status != 400 {
			t.Errorf("got %+v", got)
		}
		if got := c.call("GET", "/v1/sessions/web/ports/15000/v1/commands", "", nil); got.status != 502 {
			t.Errorf("the agent's own port answered %+v", got)
		}
	})

	t.Run("are forwarded, with each direction's end", func(t *testing.T) {
		c := newTerminal(t)
		c.expect(0, "exec web --detach -- nc -l -p 9000 -e wc -c")
		testhost.Eventually(t, "nc listens", func() bool { return strings.Contains(c.Sh(t, s, "netstat -ltn"), ":9000") })
		forward := c.start("forward", "web", ":8080", ":9000", ":81")
		address := func(port string) string { return strings.Fields(forward.await(`\S+ to port ` + port + ` `))[0] }
		send := func(port, text string) string {
			conn := testhost.Must(net.Dial("tcp", address(port)))(t).(*net.TCPConn)
			defer conn.Close()
			_, _ = io.WriteString(conn, text)
			_ = conn.CloseWrite()
			reply, _ := io.ReadAll(conn)
			return string(reply)
		}
		send("81", "")
		forward.await(`nothing in the guest answers on port 81`)
		if got := send("9000", strings.Repeat("x", 300_000)); got != "300000\n" {
			t.Errorf("got %q", got)
		}
		_, echo := c.webSocket("ws://"+address("8080")+"/echo", nil)
		echo("forwarded")
		c.expect(1, "forward web "+strings.TrimPrefix(address("81"), "127.0.0.1:"), "another local port")
		forward.signal(os.Interrupt)
		forward.expectExit(0)
	})

	t.Run("keep a session awake while open, and wake it once", func(t *testing.T) {
		c := newTerminal(t)
		current := func() *api.Session { return testhost.Must(c.Client.Sessions.Get(t.Context(), s.ID))(t) }
		token := c.call("GET", prefix+"/token", "", nil).body
		socket, echo := c.webSocket("ws://hostd"+prefix+"/echo", c.overSocket())
		c.expect(0, "session update web --idle-timeout 500ms")
		time.Sleep(3 * time.Second) // several time-outs, in which nothing may happen
		echo("still here")
		if current().Epoch != s.Epoch {
			t.Fatal("it was paused under an open WebSocket")
		}
		check(t, socket.CloseNow())
		testhost.Eventually(t, "it is idle", func() bool { return current().State == api.SessionIdle })

		idle := asJSON[api.Session](c, "session update web --idle-timeout=")
		var requests sync.WaitGroup
		for range 100 {
			requests.Go(func() {
				if got := c.call("GET", prefix+"/token", "", nil); got.status != 200 || got.body != token {
					t.Errorf("got %+v, want %q", got, token)
				}
			})
		}
		requests.Wait()
		if woken := current(); idle.State != api.SessionIdle || woken.Epoch != idle.Epoch+1 {
			t.Errorf("it was %s in epoch %d, and is now in epoch %d", idle.State, idle.Epoch, woken.Epoch)
		}
	})
}
