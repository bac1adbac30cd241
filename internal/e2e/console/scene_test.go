package console

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestMain(m *testing.M) { testhost.Main(m) }

// markup is in a label, a file's name, a log, an email and two bodies.
const markup = "<script>alert(1)</script>"

// A stage is the package's hostd, with --listen and a provider of identities.
type stage struct {
	*testhost.Host
	// origin is where it serves the console.
	origin, caCert string
	provider       *provider
}

var (
	setStage, setScene sync.Once
	theStage           stage
	theScene           scene
)

func onStage(t *testing.T) stage {
	h := testhost.Shared(t)
	setStage.Do(func() {
		p := newProvider(t)
		h.Flags = []string{
			"--listen", testhost.FreeAddress(), "--oidc-issuer", p.URL, "--oidc-client-id", clientID,
			"--oidc-role", "payers=payments:write", "--oidc-role", "payers=audit:read-only",
		}
		h.Restart(t)
		info := testhost.Must(h.Client.Info(t.Context()))(t)
		theStage = stage{h, info.Endpoint, info.CACert, p}
	})
	if theStage.Host == nil {
		t.Fatal("an earlier test could not start hostd")
	}
	return theStage
}

func (s stage) in(t *testing.T, project string) *client.Client {
	return testhost.Must(client.New(client.Config{Endpoint: s.Endpoint, Project: project}))(t)
}

func (s stage) token(t *testing.T, project string, role api.Role) *api.Token {
	return testhost.Must(s.in(t, project).CreateToken(t.Context(), api.TokenCreate{Role: role}))(t)
}

// A scene is one family in the default project, with one of everything that can wait for a person.
// Its exported fields are IDs. Only the browser's test changes it.
type scene struct {
	Agent, Retry, Winner, Loser, Ready, Doubt, Refund, Email string

	stage `json:"-"`
	// received has, by path, how many requests the services have had.
	received *sync.Map
}

const sendEmail = `mkfifo /run/replies
hear() { while read -r reply; do case $reply in ???-*) ;; *) return ;; esac; done; }
say() { printf '%s\r\n' "$@"; hear; }
{ hear; say "EHLO guest"; say "MAIL FROM:<agent@example.com>"; say "RCPT TO:<accounts@example.com>"; say DATA
say "From: agent@example.com" "To: accounts@example.com" "Subject: Receipt for A-1" "Content-Type: text/html" "" \
	"<p>We have charged 100 for invoice A-1.</p>` + markup + `" .
say QUIT; } </run/replies | nc mail.example.com 25 >/run/replies`

func post(url, body string) string {
	return fmt.Sprintf("wget -q -O - --header 'Content-Type: application/json' --post-data '%s' http://%s", body, url)
}

func inScene(t *testing.T) scene {
	s := onStage(t)
	setScene.Do(func() { theScene = newScene(t, s) })
	if theScene.Host == nil {
		t.Fatal("an earlier test could not set the scene")
	}
	return theScene
}

func newScene(t *testing.T, s stage) scene {
	ctx, c, sc := context.Background(), s.Client, scene{stage: s, received: new(sync.Map)}
	// Like the sessions, it lasts until the package's tests end.
	services := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		before, _ := sc.received.LoadOrStore(r.URL.Path, 0)
		sc.received.Store(r.URL.Path, before.(int)+1)
		if r.URL.Path == "/v1/shipments" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	to, ask := services.Listener.Addr().String(), []api.Route{{Path: "/", TreatAs: api.TreatAsApprove}}
	policy := s.Policy(t, map[string]api.EgressRule{
		"pay": {Host: "pay.example.com", ConnectTo: to}, "ship": {Host: "ship.example.com", ConnectTo: to}, "shop": {Host: "shop.example.com", ConnectTo: to},
		"bank": {Host: "bank.example.com", ConnectTo: to, ApprovalWait: "1ms", Routes: ask},
		"mail": {Host: "mail.example.com", ConnectTo: to, ApprovalWait: "1ms", Routes: ask, Protocol: api.ProtocolSMTP},
	})
	spec := testhost.Small.Spec
	spec.Start = []string{"sh", "-c", "echo 'logged " + markup + "'; exec sleep 1000000"}
	start := func(name string, create api.SessionCreate) *api.Session {
		create.Name = name
		return testhost.Must(c.WaitSession(ctx, testhost.Must(c.Sessions.Create(ctx, create))(t).ID))(t)
	}
	agent := start("billing-agent", api.SessionCreate{
		Naming: api.Naming{Labels: map[string]string{"note": markup}}, TemplateID: s.Template(t, "base", spec).ID, PolicyID: policy,
	})
	s.Sh(t, agent, "mkdir /work; echo '"+markup+"' >'/work/<img src=x>.html'; "+post("pay.example.com/v1/customers", `{"name":"Example"}`))
	sc.Ready = testhost.Must(c.Checkpoints.Create(ctx, api.CheckpointCreate{Naming: api.Naming{Name: "ready"}, SessionID: agent.ID}))(t).ID
	s.Sh(t, agent, post("pay.example.com/v1/charges", `{"invoice":"A-1","amount":100}`))
	s.Try(t, agent, post("ship.example.com/v1/shipments", `{"invoice":"A-1","note":"`+markup+`"}`))
	retry := start("retry", api.SessionCreate{CheckpointID: sc.Ready})
	s.Try(t, retry, post("pay.example.com/v1/charges", `{"invoice":"A-1","amount":120}`))
	s.Try(t, agent, post("bank.example.com/v1/refunds", `{"amount":"`+"\u202e"+`001","note":"`+markup+`"}`))
	said, _ := s.Try(t, agent, sendEmail)
	for i, id := range []*string{&sc.Winner, &sc.Loser} {
		fork := start(fmt.Sprint("attempt-", i+1), api.SessionCreate{CheckpointID: sc.Ready, Writes: api.WritesStaged})
		s.Sh(t, fork, "hostname >/work/plan; "+post("shop.example.com/v1/orders", fmt.Sprintf(`{"boxes":%d}`, i+1)))
		*id = fork.ID
	}
	doubts := testhost.Must(c.Actions(ctx, api.ActionFilter{State: api.ActionInDoubt}))(t)
	proposals := testhost.Must(c.Proposals(ctx, api.ProposalFilter{Session: agent.ID}))(t)
	if len(doubts) != 1 || len(proposals) != 2 {
		t.Fatalf("the scene has the doubts %+v and the proposals %+v. Sending the email printed %q", doubts, proposals, said)
	}
	sc.Agent, sc.Retry, sc.Doubt, sc.Refund, sc.Email = agent.ID, retry.ID, doubts[0].ID, proposals[0].ID, proposals[1].ID
	return sc
}
