package sandbox

import (
	"crypto/subtle"
	"net/http"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// Cairn makes clients of Cairn's API, and the tokens that the SDKs hold.
type Cairn struct {
	// Transport reaches a listener of the API that serves nobody without a token.
	Transport http.RoundTripper
	Key       *keyring.Key
}

// As returns a client that has a token's rights.
func (c Cairn) As(token string) (*client.Client, error) {
	return client.New(client.Config{Endpoint: "http://localhost", Token: token, Transport: c.Transport, UserAgent: "cairn-e2b"})
}

// Within returns a client that can work in one session, and do nothing else.
func (c Cairn) Within(s *api.Session) (*client.Client, error) {
	return c.As(access.SessionToken(c.Key, s.Project, s.ID))
}

// AccessToken opens a sandbox's commands and files. Any host can work it out, and
// it is worthless once the session has gone, since no ID is used twice.
func (c Cairn) AccessToken(sessionID string) string {
	return c.Key.Sum("e2b access", []byte(sessionID))
}

// TrafficToken opens only a private sandbox's ports, and the code interpreter's contexts.
func (c Cairn) TrafficToken(sessionID string) string {
	return c.Key.Sum("e2b traffic", []byte(sessionID))
}

// Same compares secrets in constant time.
func Same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
