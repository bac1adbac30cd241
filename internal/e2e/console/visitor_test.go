package console

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// A visitor is a plain HTTP client that keeps cookies, and follows redirects.
type visitor struct {
	*http.Client
	t    *testing.T
	base string
	csrf string
}

type answer struct {
	status int
	// path is where the redirects ended.
	path, body string
	header     http.Header
}

func (a answer) String() string { return fmt.Sprintf("%d at %s:\n%s", a.status, a.path, a.body) }

func (a answer) signedIn() bool {
	return a.status == http.StatusOK && strings.Contains(a.body, "Sign out")
}

func (s stage) visitor(t *testing.T) *visitor {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(s.caCert))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	t.Cleanup(transport.CloseIdleConnections)
	return &visitor{Client: &http.Client{Transport: transport, Jar: testhost.Must(cookiejar.New(nil))(t)}, t: t, base: s.origin + api.ConsolePath}
}

func (s stage) signedIn(t *testing.T, token *api.Token) *visitor {
	t.Helper()
	v := s.visitor(t)
	if got := v.post("sign-in", url.Values{"token": {token.Secret + "\r\n"}}); !got.signedIn() {
		t.Fatalf("signing in gave %v", got)
	}
	return v
}

var csrfField = regexp.MustCompile(`name="csrf" value="(\w+)"`)

// send takes a whole URL, or a path within the console. header is names and values by turns.
func (v *visitor) send(method, target string, form url.Values, header ...string) answer {
	v.t.Helper()
	if !strings.HasPrefix(target, "http") {
		target = v.base + target
	}
	req := testhost.Must(http.NewRequestWithContext(v.t.Context(), method, target, strings.NewReader(form.Encode())))(v.t)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := v.Do(req)
	if err != nil {
		v.t.Fatal(err)
	}
	defer resp.Body.Close()
	got := answer{status: resp.StatusCode, path: resp.Request.URL.Path, header: resp.Header}
	if resp.Header.Get("Content-Type") != "text/event-stream" {
		got.body = string(testhost.Must(io.ReadAll(resp.Body))(v.t))
	}
	if found := csrfField.FindStringSubmatch(got.body); found != nil {
		v.csrf = found[1]
	}
	return got
}

func (v *visitor) get(target string, header ...string) answer {
	v.t.Helper()
	return v.send(http.MethodGet, target, nil, header...)
}

// post adds the CSRF token of the last page, unless the form has its own.
func (v *visitor) post(target string, form url.Values, header ...string) answer {
	v.t.Helper()
	if !form.Has("csrf") {
		form.Set("csrf", v.csrf)
	}
	return v.send(http.MethodPost, target, form, header...)
}

func (v *visitor) cookie() *http.Cookie {
	v.t.Helper()
	for _, c := range v.Jar.Cookies(testhost.Must(url.Parse(v.base))(v.t)) {
		if strings.Contains(c.Name, "console") {
			return c
		}
	}
	v.t.Fatal("there is no cookie of a sign-in")
	return nil
}
