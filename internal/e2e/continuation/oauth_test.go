package continuation

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestTokenThatExpiresDuringASuspensionIsRenewedUnseen(t *testing.T) {
	const life = 5 * time.Second
	w, clientSecret := newWorld(t), rand.Text()
	// The test ends the tokens' lives at the service, so that a slow machine cannot do so early.
	var valid sync.Map
	w.handle(func(out http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		_, known := valid.Load(token)
		switch {
		case r.URL.Path == "/token" && password == clientSecret:
			token = rand.Text()
			valid.Store(token, true)
			out.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(out, `{"access_token":%q,"token_type":"Bearer","expires_in":%.0f}`, token, life.Seconds())
		case known:
			fmt.Fprintf(out, "charge %d for %s", w.act(), token)
		default:
			http.Error(out, "invalid_token", http.StatusUnauthorized)
		}
	})
	w.allow(func(r *api.EgressRule) {
		r.Credential = &api.Credential{
			Type: api.CredentialOAuth2, SecretID: w.secret(clientSecret), ClientID: "agent", TokenURL: "https://" + payHost + "/token", Env: "PAY_TOKEN",
		}
	})
	s, redacted := w.session(), " for "+strings.Repeat("*", len(rand.Text()))
	post := `agent post -H "Authorization: Bearer $PAY_TOKEN" ` + charges + " "
	w.expect(s, post+order, sent(1)+redacted)
	expiry := time.Now().Add(life)

	w.h.Desire(t, s, api.DesiredSuspended)
	testhost.Eventually(t, "the token has expired", func() bool { return time.Now().After(expiry) })
	valid.Clear()
	w.h.Desire(t, s, api.DesiredActive)

	w.expect(s, post+another+`; echo "$PAY_TOKEN"`, sent(2)+redacted, "cairn-placeholder")
	w.had(2)
}
