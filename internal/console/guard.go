package console

import (
	"crypto/subtle"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// contentPolicy ends with style-src, to which the terminal's page adds a nonce.
const contentPolicy = "default-src 'none'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; style-src 'self'"

var guardHeaders = map[string]string{
	"Content-Security-Policy":      contentPolicy,
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
	"Referrer-Policy":              "no-referrer",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cache-Control":                "no-store",
}

// guarded keeps out other origins' pages. SameSite cannot: a guest's page on another port is the same site.
func guarded(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range guardHeaders {
			w.Header().Set(name, value)
		}
		site, place := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Sec-Fetch-Dest")
		switch {
		// Any other name that leads to loopback belongs to someone who pointed it here.
		case r.TLS == nil && !isLoopbackName(r.Host):
			http.Error(w, "This console answers only at a loopback address.", http.StatusMisdirectedRequest)
		// Even a GET can wake a session, so another origin may only send a person here.
		case origins.Check(r) != nil, (site == "same-site" || site == "cross-site") && place != "document":
			http.Error(w, "This request came from a page that is not the console's.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func isLoopbackName(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return name == "localhost" || net.ParseIP(name).IsLoopback()
}

// CSRF is in each form, and only a page of this sign-in can know it.
func (v *visit) CSRF() string { return v.Guard.Key.Sum("console form", []byte(v.Who.Token)) }

func (v *visit) checkCSRF(given string) error {
	if subtle.ConstantTimeCompare([]byte(given), []byte(v.CSRF())) != 1 {
		return api.Errorf(api.CodeForbidden, "that page is from another sign-in or another project, so nothing was done: load it again")
	}
	return nil
}

// inside returns target if it is a page of the console, and otherwise the inbox.
func inside(target string) *url.URL {
	u, err := url.Parse(target)
	if err != nil || !strings.HasPrefix(target, home) || !strings.HasPrefix(path.Clean(u.Path)+"/", home) || strings.Contains(u.Path, `\`) {
		return &url.URL{Path: home}
	}
	return u
}

// cookie is named for the cluster, since the ports of one host name share their cookies.
func (v *visit) cookie(purpose string) *http.Cookie {
	c := &http.Cookie{Name: "cairn-" + purpose + "-" + v.Guard.Key.ID()[:8], Path: home, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if v.r.TLS != nil {
		// The prefix keeps a sandbox's page under the same domain from setting it.
		c.Name, c.Path, c.Secure = "__Host-"+c.Name, "/", true
	}
	return c
}

// setCookie with no value removes one.
func (v *visit) setCookie(purpose, value string, seconds float64) {
	c := v.cookie(purpose)
	c.Value, c.MaxAge = value, int(seconds)
	if value == "" {
		c.MaxAge = -1
	}
	http.SetCookie(v.w, c)
}

func (v *visit) cookieValue(purpose string) string {
	c, err := v.r.Cookie(v.cookie(purpose).Name)
	if err != nil {
		return ""
	}
	return c.Value
}
