package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/tunnel"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

func (s *server) portRoutes() {
	rawRoute(s, raw{
		pattern: "GET /v1/sessions/{ref}/tunnels/{port}", need: access.UseSession,
		id: "open-a-tunnel-to-a-guests-port", summary: "Open a tunnel to a guest's port",
		details: "Send Upgrade: " + tunnel.Protocol + " over HTTP/1.1. The connection then carries raw TCP.", status: http.StatusSwitchingProtocols,
	}, func(w http.ResponseWriter, r *http.Request, who caller) error {
		if r.Header.Get("Upgrade") != tunnel.Protocol {
			return api.Errorf(api.CodeInvalid, "a tunnel needs HTTP/1.1 and the header Upgrade: %s", tunnel.Protocol)
		}
		return s.withPort(r, who, func(_ context.Context, conn net.Conn) error {
			if outside, err := tunnel.Accept(w); err == nil {
				tunnel.Join(outside, conn)
			}
			return nil
		})
	})
	rawRoute(s, raw{
		pattern: "* /v1/sessions/{ref}/ports/{port}/{path...}", need: access.UseSession,
		id: "call-a-guests-http-server", summary: "Call a guest's HTTP server",
		details: "Any method, and WebSocket. The answer is the guest's own, or 502 if it gives none.", status: http.StatusOK, gives: "*/*",
	}, func(w http.ResponseWriter, r *http.Request, who caller) error {
		err := s.withPort(r, who, func(ctx context.Context, conn net.Conn) error {
			return s.proxy(w, r.WithContext(ctx), conn)
		})
		if api.HasCode(err, api.CodeGuestFailed) {
			problem := api.ToProblem(err)
			problem.Status, problem.Title = http.StatusBadGateway, http.StatusText(http.StatusBadGateway)
			return problem
		}
		return err
	})
}

// withPort connects to the port that a request names. The session is awake until use returns.
func (s *server) withPort(r *http.Request, who caller, use func(context.Context, net.Conn) error) error {
	port, err := strconv.ParseUint(r.PathValue("port"), 10, 16)
	if err != nil || port == 0 {
		return api.Errorf(api.CodeInvalid, "%q is not a port from 1 to 65535", r.PathValue("port"))
	}
	return s.Sessions.WithAgent(r.Context(), who.Project, r.PathValue("ref"), func(ctx context.Context, agent *guest.Client) error {
		conn, err := agent.Connect(ctx, uint16(port))
		if err != nil {
			return err
		}
		defer conn.Close()
		return use(ctx, conn)
	})
}

// proxy relays one request over conn.
func (s *server) proxy(w http.ResponseWriter, r *http.Request, conn net.Conn) (err error) {
	const prefixSegments = 6 // "", v1, sessions, {ref}, ports, {port}
	segments := strings.SplitN(r.URL.EscapedPath(), "/", prefixSegments+1)
	prefix := strings.Join(segments[:prefixSegments], "/")
	target := &url.URL{
		Scheme: "http", Host: "localhost:" + r.PathValue("port"),
		Path: "/" + r.PathValue("path"), RawPath: "/" + segments[prefixSegments], RawQuery: r.URL.RawQuery,
	}
	(&httputil.ReverseProxy{
		Transport: &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return conn, nil },
			DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10,
		},
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL, p.Out.Host = target, ""
			withoutCredentials(p.Out.Header)
			p.Out.Header.Set("X-Forwarded-Prefix", prefix)
		},
		ModifyResponse: func(resp *http.Response) error {
			withoutAuthority(resp.Header)
			confineRedirect(resp.Header, target, prefix)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, r *http.Request, cause error) {
			err = context.Cause(r.Context())
			if err == nil {
				err = api.Errorf(api.CodeGuestFailed, "the guest's server at %s gave no HTTP answer: %.200q", target.Host, fmt.Sprint(cause))
			}
		},
		FlushInterval: -1,
		ErrorLog:      slog.NewLogLogger(s.Log.Handler(), slog.LevelDebug),
	}).ServeHTTP(w, r)
	return err
}

// withoutCredentials removes what was meant for hostd, or for a proxy in front of it.
func withoutCredentials(header http.Header) {
	forGuest := header.Values(api.HeaderGuestAuthorization)
	for _, name := range []string{"Authorization", "Cookie", api.HeaderProject, api.HeaderGuestAuthorization} {
		header.Del(name)
	}
	if len(forGuest) > 0 {
		header["Authorization"] = forGuest
	}
}

// originWide is the beginnings of the headers with which a response speaks for
// its whole origin, or commands a proxy on its way.
var originWide = []string{
	"Access-Control-", "Alt-Svc", "Clear-Site-Data", "Nel", "Refresh", "Report-To", "Reporting-Endpoints",
	"Service-Worker-Allowed", "Set-Cookie", "Strict-Transport-Security", "X-Accel-", "X-Sendfile",
}

// withoutAuthority keeps a guest's page from acting as the API's origin. In the
// sandbox it has an origin of its own, and no scripts or forms.
func withoutAuthority(header http.Header) {
	for name := range header {
		for _, prefix := range originWide {
			if strings.HasPrefix(name, prefix) {
				header.Del(name)
			}
		}
	}
	header.Add("Content-Security-Policy", "sandbox")
	header.Set("X-Content-Type-Options", "nosniff")
}

// confineRedirect keeps a redirect under the port's own prefix. A client would
// follow any other with its token, and a 307 repeats a POST on whatever API
// route the guest chose. hostd cannot know all the names that lead to itself.
func confineRedirect(header http.Header, from *url.URL, prefix string) {
	location := header.Get("Location")
	header.Del("Location")
	if location == "" {
		return
	}
	to, err := from.Parse(location)
	if err != nil || (to.Host != from.Host && to.Host != "127.0.0.1:"+from.Port()) {
		header.Set(api.HeaderGuestLocation, location)
		return
	}
	// Cleaning the decoded path removes the dots that escapes would hide.
	inside := url.URL{Path: path.Clean("/" + to.Path), RawQuery: to.RawQuery, Fragment: to.Fragment}
	if strings.HasSuffix(to.Path, "/") && inside.Path != "/" {
		inside.Path += "/"
	}
	header.Set("Location", prefix+inside.String())
}
