package routes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestMain(m *testing.M) {
	if err := os.Setenv("CAIRN_LISTEN", "127.0.0.1:0"); err != nil {
		panic(err)
	}
	testhost.MainWith(m, testhost.Builtin)
}

// remote is the shared hostd, as another machine sees it.
type remote struct {
	*testhost.Host
	info *api.Info
	http *http.Client
}

func newRemote(t *testing.T) remote {
	h := testhost.Shared(t)
	info, roots := testhost.Must(h.Client.Info(t.Context()))(t), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(info.CACert))
	return remote{h, info, &http.Client{
		Transport:     &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// local is the socket's client, in a project.
func (r remote) local(t *testing.T, project string) *client.Client {
	return testhost.Must(client.New(client.Config{Endpoint: r.Endpoint, Project: project}))(t)
}

func (r remote) token(t *testing.T, project string, create api.TokenCreate) *api.Token {
	t.Helper()
	return testhost.Must(r.local(t, project).CreateToken(t.Context(), create))(t)
}

// as is a client that has nothing but a token.
func (r remote) as(t *testing.T, token *api.Token) *client.Client {
	return testhost.Must(client.New(client.Config{Endpoint: r.info.Endpoint, CACert: r.info.CACert, Token: token.Secret}))(t)
}

type answer struct {
	status int
	code   api.Code
	body   string
}

// send makes one request. headers are names and values, and an empty value is left out.
func (r remote) send(t *testing.T, route, token, body string, headers ...string) answer {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req := testhost.Must(http.NewRequestWithContext(t.Context(), method, r.info.Endpoint+path, strings.NewReader(body)))(t)
	req.Header.Set("Content-Type", "application/json")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		if headers[i+1] != "" {
			req.Header.Set(headers[i], headers[i+1])
		}
	}
	resp, err := r.http.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.Header.Get("Content-Type") == "text/event-stream" {
		// It has no end, and what is already in the log comes before its first lone cursor.
		return answer{status: resp.StatusCode, body: firstEvents(resp.Body)}
	}
	text := testhost.Must(io.ReadAll(resp.Body))(t)
	var problem api.Problem
	if resp.Header.Get("Content-Type") == "application/problem+json" {
		_ = json.Unmarshal(text, &problem) // an answer to HEAD has no body
	}
	return answer{resp.StatusCode, problem.Code, string(text)}
}

// sharedTemplate belongs to the default project, and any other may use it.
func (r remote) sharedTemplate(t *testing.T) *api.Template {
	t.Helper()
	return testhost.Must(r.Client.Templates.Update(t.Context(), r.Builtin(t).ID, api.TemplateUpdate{Shared: new(true)}))(t)
}

// start runs a session in c's project until the test ends.
func start(t *testing.T, c *client.Client, create api.SessionCreate) *api.Session {
	t.Helper()
	s := testhost.Must(c.Sessions.Create(t.Context(), create))(t)
	t.Cleanup(func() { _ = c.Sessions.Purge(context.Background(), s.ID) })
	return testhost.Must(c.WaitSession(t.Context(), s.ID))(t)
}

func wantCode(t *testing.T, what string, err error, code api.Code) {
	t.Helper()
	if !api.HasCode(err, code) {
		t.Errorf("%s: got %v, want the code %s", what, err, code)
	}
}
