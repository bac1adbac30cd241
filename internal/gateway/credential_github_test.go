package gateway_test

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const installationToken = "ghs_0123456789"

func (w world) withGitHubApp(key string) *guest {
	w.Allow(api.EgressRule{Host: payHost, Credential: &api.Credential{
		Type: api.CredentialGitHubApp, SecretID: w.SetSecret("app", key, time.Time{}), AppID: "7", InstallationID: "42",
		APIURL: "https://" + issuerHost + "/api/v3/", Repositories: []string{"site"}, Permissions: map[string]string{"contents": "write"},
	}})
	return w.NewSession()
}

// isAppJWT checks what GitHub says that it does.
func isAppJWT(key *rsa.PublicKey, header string) bool {
	parts := strings.Split(strings.TrimPrefix(header, "Bearer "), ".")
	sum := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	var claims struct {
		Alg, Iss string
		Iat, Exp int64
	}
	for _, part := range parts[:2] {
		check(json.Unmarshal(must(base64.RawURLEncoding.DecodeString(part)), &claims))
	}
	now := time.Now().Unix()
	return rsa.VerifyPKCS1v15(key, crypto.SHA256, sum[:], must(base64.RawURLEncoding.DecodeString(parts[2]))) == nil &&
		claims.Alg == "RS256" && claims.Iss == "7" && claims.Iat < now && claims.Exp > now && claims.Exp <= now+600
}

// serveGitHub gives the app that has key a token, and echoes each other request's credential.
func (w world) serveGitHub(key *rsa.PublicKey) {
	w.Upstream.Handle(func(out http.ResponseWriter, r *http.Request) {
		w.Upstream.Count(r)
		switch {
		case r.Host != issuerHost:
			must(io.WriteString(out, r.Header.Get("Authorization")))
		case isAppJWT(key, r.Header.Get("Authorization")):
			out.WriteHeader(http.StatusCreated)
			must(fmt.Fprintf(out, `{"token":%q,"expires_at":%q}`, installationToken, time.Now().Add(time.Hour).UTC().Format(time.RFC3339)))
		default:
			http.Error(out, `{"message":"A JSON web token could not be decoded"}`, http.StatusUnauthorized)
		}
	})
}

func TestAGitHubAppGetsItsInstallationsToken(t *testing.T) {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	pkcs1 := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	pkcs8 := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
	cases := map[string]func(world){
		"but not with another app's key": func(w world) {
			w.serveGitHub(&rsa.PublicKey{N: key.N, E: 3})
			w.equal("reason", strings.Contains(w.expect(post(w.withGitHubApp(pkcs1), order), noCredential).body, "answered 401"), true)
			w.equal("actions", len(w.Actions()), 0)
		},
		"and its key is not sent as a header": func(w world) {
			w.Allow(api.EgressRule{Host: payHost, Credential: &api.Credential{SecretID: w.SetSecret("app", pkcs1, time.Time{}), Header: "Authorization"}})
			g := w.NewSession()
			w.expect(post(g, order), noCredential)
			w.expect(get(g, charges), noCredential)
			w.equal("dialled", len(w.Upstream.Dialed()), 0)
		},
	}
	for name, secret := range map[string]string{
		"as it was downloaded": pkcs1, "as Windows saves it": "\ufeff" + strings.ReplaceAll(pkcs1, "\n", "\r\n"),
		"with its line breaks removed": strings.ReplaceAll(pkcs1, "\n", ""), "with them escaped": strings.ReplaceAll(pkcs8, "\n", `\n`),
	} {
		cases["from a key "+name] = func(w world) {
			w.equal("error", api.SecretCreate{Value: secret}.Validate(), nil)
			w.serveGitHub(&key.PublicKey)
			g := w.withGitHubApp(secret)
			w.equal("echo", strings.Trim(w.expect(post(g, order), genuine).body, "*"), "Bearer ")
			w.equal("echo", strings.Trim(w.expect(get(g, "https://"+payHost+"/me/site.git/info/refs?service=git-upload-pack"), genuine).body, "*"), "Basic ")
			w.effects(3)
			sent := w.Upstream.Effects()
			w.equal("exchange", sent[0].Method+" "+sent[0].URI+" "+sent[0].Body,
				`POST /api/v3/app/installations/42/access_tokens {"repositories":["site"],"permissions":{"contents":"write"}}`)
			w.equal("for the API", sent[1].Header.Get("Authorization"), "Bearer "+installationToken)
			user, password, _ := (&http.Request{Header: sent[2].Header}).BasicAuth()
			w.equal("for git", user+":"+password, "x-access-token:"+installationToken)
		}
	}
	each(t, cases)
}
