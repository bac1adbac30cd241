package e2b

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// domain is a site with a certificate for *.example.com, and a client that sends every name to it.
type domain struct {
	site
	http *http.Client
}

func newDomain(t *testing.T) domain {
	lender := httptest.NewUnstartedServer(nil)
	lender.EnableHTTP2 = true
	lender.StartTLS()
	lender.Close()
	pair, dir := lender.TLS.Certificates[0], t.TempDir()
	cert, key := filepath.Join(dir, "cert"), filepath.Join(dir, "key")
	check(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), 0o600))
	check(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: testhost.Must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))(t)}), 0o600))

	d := domain{site: newSite(t, "--e2b-tls-cert", cert, "--e2b-tls-key", key), http: lender.Client()}
	d.http.Transport.(*http.Transport).DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, d.address)
	}
	return d
}

// expect sends "METHOD NAME/PATH BODY" to NAME.example.com, with headers in pairs.
func (d domain) expect(t *testing.T, status int, request string, headers ...string) (string, http.Header) {
	t.Helper()
	method, rest, _ := strings.Cut(request, " ")
	target, body, _ := strings.Cut(rest, " ")
	req := testhost.Must(http.NewRequestWithContext(t.Context(), method, "https://"+strings.Replace(target, "/", ".example.com/", 1), strings.NewReader(body)))(t)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := d.http.Do(req)
	check(t, err)
	defer resp.Body.Close()
	text := string(testhost.Must(io.ReadAll(resp.Body))(t))
	if resp.StatusCode != status {
		t.Fatalf("%s: got %s, want %d: %s", request, resp.Status, status, text)
	}
	return text, resp.Header
}

type box struct {
	SandboxID, EnvdAccessToken, TrafficAccessToken string
}

// The server sets a cookie, and shows the request that it got.
const serveEcho = `mkdir -p /www/cgi-bin && printf '#!/bin/sh\nprintf "Content-Type: text/html\\r\\nSet-Cookie: a=b\\r\\n\\r\\n"\nenv' >/www/cgi-bin/echo &&
	chmod +x /www/cgi-bin/echo && httpd -p 8000 -h /www`

func (d domain) create(t *testing.T, options string) (b box, s *api.Session) {
	t.Helper()
	text, _ := d.expect(t, 201, `POST api/v2/sandboxes {"templateID": "base", "timeout": 3000, `+options+`}`, "X-API-Key", d.token)
	check(t, json.Unmarshal([]byte(text), &b))
	s = testhost.Must(d.Client.Sessions.Get(t.Context(), "ses_"+b.SandboxID))(t)
	d.Sh(t, s, serveEcho)
	return b, s
}

// These run in order.
func TestEachTokenOpensOnlyItsOwn(t *testing.T) {
	d := newDomain(t)
	policy := d.Policy(t, nil)
	testhost.Must(d.Client.SetQuota(t.Context(), api.ProjectUpdate{MaxSessions: new(2), DefaultPolicyID: policy}))(t)
	public, publicSession := d.create(t, `"autoPause": true, "autoResume": {"enabled": true}`)
	private, privateSession := d.create(t, `"allow_internet_access": false, "network": {"allowPublicTraffic": false}`)
	key, access := []string{"X-API-Key", d.token}, []string{"X-Access-Token", public.EnvdAccessToken}
	page, file := "GET 8000-"+public.SandboxID+"/cgi-bin/echo", "GET 49983-"+public.SandboxID+"/files?path=/etc/passwd"

	t.Run("the project's policy and quota apply", func(t *testing.T) {
		if publicSession.PolicyID != *policy || privateSession.PolicyID != "" {
			t.Errorf("the policies are %q and %q, want the default and none", publicSession.PolicyID, privateSession.PolicyID)
		}
		d.expect(t, 429, `POST api/sandboxes {"templateID": "base"}`, key...)
	})
	t.Run("what is not supported is refused", func(t *testing.T) {
		d.expect(t, 501, "GET api/volumes", key...)
		d.expect(t, 400, `POST api/sandboxes {"templateID": "base", "gpu": true}`, key...)
		d.expect(t, 400, "PUT api/sandboxes/"+public.SandboxID+`/network {"denyOut": ["192.0.2.1"]}`, key...)
	})
	t.Run("a token that may only read gets no way in", func(t *testing.T) {
		reader := []string{"X-API-Key", d.newToken(t, api.RoleReadOnly)}
		if text, _ := d.expect(t, 200, "GET api/sandboxes/"+public.SandboxID, reader...); strings.Contains(text, public.EnvdAccessToken) {
			t.Errorf("it was given the access token: %s", text)
		}
		d.expect(t, 403, "POST api/sandboxes/"+public.SandboxID+`/connect {"timeout": 1}`, reader...)
		d.expect(t, 401, "GET api/v2/sandboxes")
		d.expect(t, 401, "GET api/sandboxes/"+public.SandboxID, "X-API-Key", api.FormatToken("default", publicSession.ID, public.EnvdAccessToken))
	})
	t.Run("an access token is for one sandbox", func(t *testing.T) {
		d.expect(t, 200, file, access...)
		d.expect(t, 401, file)
		d.expect(t, 401, file, "X-Access-Token", private.EnvdAccessToken)
		d.expect(t, 401, "GET 49983-"+private.SandboxID+"/health", "X-Access-Token", private.TrafficAccessToken)
		d.expect(t, 401, "POST 49999-"+public.SandboxID+"/execute")
		interpreter, traffic := "POST 49999-"+public.SandboxID, []string{"E2b-Traffic-Access-Token", public.TrafficAccessToken}
		d.expect(t, 401, interpreter+"/execute", traffic...)
		d.expect(t, 401, interpreter+"/contexts/../execute", traffic...)
		d.expect(t, 401, interpreter+"/contexts")
		d.expect(t, 502, interpreter+"/contexts", traffic...) // it is let in, and nothing listens
	})
	t.Run("a guest's server gets no credential", func(t *testing.T) {
		d.expect(t, 403, "GET 8000-"+private.SandboxID+"/cgi-bin/echo")
		seen, _ := d.expect(t, 200, "GET 8000-"+private.SandboxID+"/cgi-bin/echo", "E2b-Traffic-Access-Token", private.TrafficAccessToken,
			"X-Access-Token", public.EnvdAccessToken, "X-API-Key", d.token, "X-Own", "kept")
		for text, want := range map[string]bool{"kept": true, private.TrafficAccessToken: false, public.EnvdAccessToken: false, d.token: false} {
			if strings.Contains(seen, text) != want {
				t.Errorf("whether the guest saw %q should be %t:\n%s", text, want, seen)
			}
		}
	})
	t.Run("a guest's page has no power on the API's origin", func(t *testing.T) {
		byHeader := []string{"E2b-Sandbox-Id", public.SandboxID, "E2b-Sandbox-Port", "8000"}
		d.expect(t, 401, "GET api/cgi-bin/echo", byHeader...)
		_, shared := d.expect(t, 200, "GET api/cgi-bin/echo", append(byHeader, access...)...)
		_, own := d.expect(t, 200, page)
		if shared.Get("Set-Cookie") != "" || shared.Get("Content-Security-Policy") != "sandbox" || own.Get("Set-Cookie") == "" {
			t.Errorf("got %v on the API's origin, and %v on its own", shared, own)
		}
	})
	t.Run("a request wakes a sandbox that resumes by itself, after a restart too", func(t *testing.T) {
		d.expect(t, 204, "POST api/sandboxes/"+public.SandboxID+`/timeout {"timeout": 0}`, key...)
		testhost.Eventually(t, "it pauses", func() bool {
			s := testhost.Must(d.Client.Sessions.Get(t.Context(), publicSession.ID))(t)
			return s.State == api.SessionIdle && s.Deadline.IsZero()
		})
		d.Restart(t)
		d.http.CloseIdleConnections()
		d.expect(t, 200, page)
		d.expect(t, 200, file, access...)
	})
	t.Run("a session that is no sandbox is out of reach", func(t *testing.T) {
		testhost.Must(d.Client.Sessions.Update(t.Context(), privateSession.ID, api.SessionUpdate{MetaUpdate: api.MetaUpdate{Labels: &map[string]string{}}}))(t)
		d.expect(t, 502, "GET 8000-"+private.SandboxID+"/cgi-bin/echo")
		d.expect(t, 404, "DELETE api/sandboxes/"+private.SandboxID, key...)
	})
	t.Run("the access token ends with its sandbox", func(t *testing.T) {
		d.expect(t, 204, "DELETE api/sandboxes/"+public.SandboxID, key...)
		d.expect(t, 502, file, access...)
	})
}

func TestPlainHTTPIsOnlyForLoopback(t *testing.T) {
	// The address is reserved for documentation, so nothing could listen on it.
	out, err := testhost.New(t, "--e2b-listen", "192.0.2.1:3000").ServeCommand().CombinedOutput()
	if err == nil || !strings.Contains(string(out), "in the clear") {
		t.Errorf("got %v: %s", err, out)
	}
}
