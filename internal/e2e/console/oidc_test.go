package console

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

const clientID = "cairn"

// A provider signs anyone in at once, and gives a token only for the right PKCE verifier.
type provider struct {
	*httptest.Server
	key *ecdsa.PrivateKey

	mu sync.Mutex
	// claims replace those of a valid token, and asked is the latest request to sign in.
	claims map[string]any
	asked  url.Values
}

func newProvider(t *testing.T) *provider {
	p := &provider{key: testhost.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)}
	discovery := &oidctest.Server{
		PublicKeys: []oidctest.PublicKey{{PublicKey: p.key.Public(), KeyID: "key", Algorithm: oidc.ES256}}, Algorithms: []string{oidc.ES256},
	}
	mux := http.NewServeMux()
	mux.Handle("/", discovery)
	mux.HandleFunc("/auth", p.authorize)
	mux.HandleFunc("/token", p.exchange)
	p.Server = httptest.NewServer(mux)
	discovery.SetIssuer(p.URL)
	return p
}

func (p *provider) authorize(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked = r.URL.Query()
	http.Redirect(w, r, p.asked.Get("redirect_uri")+"?code=granted&state="+p.asked.Get("state"), http.StatusFound)
}

func (p *provider) exchange(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != p.asked.Get("code_challenge") {
		http.Error(w, "wrong verifier", http.StatusBadRequest)
		return
	}
	claims := map[string]any{
		"iss": p.URL, "aud": clientID, "sub": "person-1", "exp": time.Now().Add(time.Hour).Unix(), "nonce": p.asked.Get("nonce"),
		"email": "payer@example.com", "email_verified": true, "groups": []string{"payers"},
	}
	maps.Copy(claims, p.claims)
	text, _ := json.Marshal(claims)
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "unused", "id_token": oidctest.SignIDToken(p.key, "key", oidc.ES256, string(text))})
}

func (p *provider) say(claims map[string]any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.claims = claims
}

func TestOIDCGivesAPersonTheProjectsOfTheirGroups(t *testing.T) {
	s := onStage(t)
	s.provider.say(nil)
	v := s.visitor(t)
	got := v.get("oidc?next=/console/sessions")
	if got.path != "/console/sessions" || !strings.Contains(got.body, "oidc:payer@example.com") || !strings.Contains(got.body, "Role: write") {
		t.Fatalf("signing in gave %v", got)
	}
	if got := v.post("project", url.Values{"project": {"audit"}}); !strings.Contains(got.body, "Role: read-only") {
		t.Errorf("switching gave %v", got)
	}
	if got := v.post("project", url.Values{"project": {"default"}}); got.status != http.StatusForbidden {
		t.Errorf("switching to another's project gave %v", got)
	}

	s.provider.say(map[string]any{"email_verified": false, "sub": markup})
	if got := s.visitor(t).get("oidc"); !strings.Contains(got.body, "oidc:&lt;script&gt;") {
		t.Errorf("an address that is not verified should give way to the subject, as text: %v", got)
	}
}

func TestOIDCRefusesATokenOrAnAnswerThatIsNotForThisSignIn(t *testing.T) {
	s := onStage(t)
	for want, claims := range map[string]map[string]any{
		"another sign-in": {"nonce": "other"}, "audience": {"aud": "other"}, "expired": {"exp": 1}, "in no group": {"groups": "others"},
	} {
		s.provider.say(claims)
		if got := s.visitor(t).get("oidc"); got.status < 400 || !strings.Contains(got.body, want) {
			t.Errorf("%v gave %v", claims, got)
		}
	}

	s.provider.say(nil)
	starter, callback := s.visitor(t), ""
	starter.CheckRedirect = func(r *http.Request, _ []*http.Request) error {
		if r.URL.Path != "/console/oidc/callback" {
			return nil
		}
		callback = r.URL.String()
		return http.ErrUseLastResponse
	}
	starter.get("oidc")
	if got := s.visitor(t).get(callback); got.status != http.StatusUnauthorized {
		t.Errorf("in another browser, the answer gave %v", got)
	}
	if got := starter.get(callback + "x"); got.status != http.StatusUnauthorized {
		t.Errorf("with another state, it gave %v", got)
	}
}
