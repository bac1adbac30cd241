package e2b

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/tunnel"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

// forward relays one request, or a WebSocket, to a server in the guest.
func (rt router) forward(w http.ResponseWriter, r *http.Request, t target, s *api.Session, c *client.Client) (err error) {
	noAnswer := func(cause error) error {
		refusal := sandbox.Errorf(http.StatusBadGateway, "port %d of the sandbox gave no HTTP answer: %.200v", t.port, cause)
		refusal.SandboxID = t.id
		return refusal
	}
	guest, err := c.Connect(r.Context(), s.ID, t.port)
	if err != nil {
		return noAnswer(err)
	}
	defer guest.Close()
	// A transport needs a whole net.Conn.
	near, far := net.Pipe()
	defer near.Close()
	go tunnel.Join(far, guest)

	port := strconv.Itoa(int(t.port))
	(&httputil.ReverseProxy{
		Transport: &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return near, nil },
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
		},
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = "http", "localhost:"+port, r.URL.RawQuery
			p.Out.Host = cmp.Or(strings.ReplaceAll(s.Labels[sandbox.LabelHostMask], "${PORT}", port), r.Host)
			p.SetXForwarded()
			withoutCredentials(p.Out.Header, t)
		},
		ModifyResponse: func(resp *http.Response) error {
			if !t.ownOrigin {
				withoutAuthority(resp.Header)
			}
			return nil
		},
		ErrorHandler:  func(_ http.ResponseWriter, _ *http.Request, cause error) { err = noAnswer(cause) },
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(rt.log.Handler(), slog.LevelDebug),
	}).ServeHTTP(w, r)
	return err
}

// withoutCredentials removes what was meant for hostd. On a port's own origin, other logins are the guest's.
func withoutCredentials(header http.Header, t target) {
	for _, name := range []string{headerAccessToken, headerTrafficToken, headerID, headerPort} {
		header.Del(name)
	}
	for _, name := range []string{"Authorization", "X-Api-Key", "Cookie"} {
		cairns := slices.ContainsFunc(header[name], func(value string) bool {
			_, id := api.ParseToken(value[strings.LastIndexByte(value, ' ')+1:])
			return id != ""
		})
		if cairns || !t.ownOrigin {
			header.Del(name)
		}
	}
}

// withoutAuthority leaves an answer on the API's origin only the headers that describe its
// body. So it can set no cookie, run no script, and redirect no token.
func withoutAuthority(header http.Header) {
	kept := []string{"Content-Type", "Content-Length", "Content-Encoding", "Content-Range", "Connection", "Upgrade", "Sec-Websocket-Accept", "Sec-Websocket-Protocol", "Sec-Websocket-Extensions"}
	for name := range header {
		if !slices.Contains(kept, name) {
			delete(header, name)
		}
	}
	header.Set("Content-Security-Policy", "sandbox")
	header.Set("X-Content-Type-Options", "nosniff")
}
