package console

import (
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLoneHostServesTheConsoleOnLoopbackToItsOwnNameAndAddress(t *testing.T) {
	h := testhost.Start(t)
	link := strings.TrimSpace(string(testhost.Must(exec.Command(h.Bin("cairn"), "console", "--endpoint", h.Endpoint).Output())(t)))
	origin, _, _ := strings.Cut(link, api.ConsolePath)
	v := stage{origin: origin}.visitor(t)
	if got := v.get(link); !strings.HasPrefix(link, "http://127.0.0.1:") || !got.signedIn() {
		t.Fatalf("%s gave %v", link, got)
	}
	testhost.Must(h.Client.GC(t.Context(), api.GCRequest{}))(t)
	if got := v.get("fleet"); !strings.Contains(got.body, "when it was collected") {
		t.Errorf("the fleet's page lacks the store's size: %v", got)
	}
	if got := v.get("", "Host", "rebound.example.com"); got.status != http.StatusMisdirectedRequest {
		t.Errorf("under another name: %v", got)
	}
	if got := v.get(origin + "/v1/sessions"); got.status != http.StatusNotFound {
		t.Errorf("the API, on the console's port: %v", got)
	}
	v.Transport = &http.Transport{DisableKeepAlives: true, DialContext: (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}).DialContext}
	if got := v.get(""); got.path != "/console/sign-in" {
		t.Errorf("the cookie, from another address: %v", got)
	}
}

func TestLinkSurvivesPreviewsWorksOnceAndGivesItsMakersRights(t *testing.T) {
	s := onStage(t)
	reader := s.token(t, "links", api.RoleReadOnly)
	c := testhost.Must(client.New(client.Config{Endpoint: s.origin, CACert: s.caCert, Token: reader.Secret}))(t)
	link := testhost.Must(c.ConsoleLink(t.Context()))(t).URL

	previewer := s.visitor(t)
	previewer.Jar = nil
	for _, got := range []answer{previewer.get(link), s.visitor(t).get(link, "Sec-Purpose", "prefetch")} {
		if got.signedIn() || !strings.Contains(got.body, "Open the console") {
			t.Errorf("a preview got %v", got)
		}
	}
	if got := s.visitor(t).get(link); !got.signedIn() || !strings.Contains(got.body, "Role: read-only") || strings.Contains(got.body, "Switch") {
		t.Errorf("the first use gave %v", got)
	}
	if got := s.visitor(t).get(link); got.status != http.StatusUnauthorized || !strings.Contains(got.body, "has been used") {
		t.Errorf("the second gave %v", got)
	}
}

func TestSignInAndItsStreamEndWithItsTokenOrBySigningOut(t *testing.T) {
	s := onStage(t)
	token := s.token(t, "endings", api.RoleWrite)
	revoked, leaving := s.signedIn(t, token), s.signedIn(t, token)

	kept := leaving.cookie()
	leaving.post("sign-out", url.Values{})
	if got := s.visitor(t).get("", "Cookie", kept.String()); got.path != "/console/sign-in" {
		t.Errorf("a cookie that was signed out gave %v", got)
	}
	if got := s.visitor(t).get("", "Cookie", revoked.cookie().String()); !got.signedIn() {
		t.Errorf("the other sign-in gave %v", got)
	}

	revoked.Timeout = testhost.Patience
	stream, err := revoked.Get(revoked.base + "live")
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	if err := s.in(t, "endings").RevokeToken(t.Context(), token.ID); err != nil {
		t.Fatal(err)
	}
	if text, err := io.ReadAll(stream.Body); err != nil || !strings.Contains(string(text), "data: open") {
		t.Errorf("the stream gave %q, %v", text, err)
	}
	if got := revoked.get("fleet"); got.path != "/console/sign-in" {
		t.Errorf("once its token was revoked: %v", got)
	}
}

func TestSigningInLeadsOnlyToTheConsole(t *testing.T) {
	s := onStage(t)
	token := s.token(t, "redirects", api.RoleReadOnly)
	for next, want := range map[string]string{
		"/console/fleet": "/console/fleet", "//example.invalid/console/": "/console/", "https://example.invalid/console/": "/console/",
		"/console/../v1/info": "/console/", "/console/%2e%2e/v1/info": "/console/", `/console/..\v1`: "/console/",
	} {
		v := s.visitor(t)
		v.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		got := v.post("sign-in", url.Values{"token": {token.Secret}, "next": {next}})
		if got.header.Get("Location") != want {
			t.Errorf("%s leads to %q", next, got.header.Get("Location"))
		}
		for _, part := range []string{"__Host-", "HttpOnly", "Secure", "SameSite=Lax"} {
			if cookie := got.header.Get("Set-Cookie"); !strings.Contains(cookie, part) {
				t.Errorf("the cookie %q lacks %s", cookie, part)
			}
		}
	}
	if got := s.visitor(t).post("sign-in", url.Values{"token": {"wrong"}}); got.status != http.StatusUnauthorized {
		t.Errorf("a wrong token gave %v", got)
	}
}
