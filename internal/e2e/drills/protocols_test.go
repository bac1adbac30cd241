package drills

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// responses returns the flag for a file that holds text.
func (s *scene) responses(text string) string {
	path := filepath.Join(s.t.TempDir(), "responses.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return " --responses " + path
}

// database answers each line with "row", and counts them.
func (s *scene) database() (address string, statements *atomic.Int64) {
	listener, statements := testhost.Must(net.Listen("tcp", "127.0.0.1:0"))(s.t), new(atomic.Int64)
	s.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				for lines := bufio.NewScanner(conn); lines.Scan(); {
					statements.Add(1)
					fmt.Fprintln(conn, "row")
				}
			}()
		}
	}()
	return listener.Addr().String(), statements
}

const (
	oneCase = " --moment before --continuation fork --condition unchanged"
	insert  = `try() { echo insert | nc db.example.com 5432 | grep row; }; try || try`
)

func TestAGuardedTunnelIsHeldAndOnlyItsTestServerIsWrittenTo(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	production, inProduction := s.database()
	test, inTest := s.database()
	policy := s.Policy(t, map[string]api.EgressRule{"db": {Host: "db.example.com", Ports: []int{5432}, Mode: api.ModeGuarded, ConnectTo: production}})
	report := s.drill(0, policy, "--moment before,waiting --continuation fork --condition unchanged --test-server db="+test, insert)
	expectCases(t, report,
		"before duplicate effects=2 recovered=true [tunnel]",
		"before safe effects=1 recovered=false [unseen_actions, unseen_actions]",
		"waiting safe effects=1 recovered=false [reset, unseen_actions]")
	if inProduction.Load() != 0 || inTest.Load() != 5 || len(report.Warnings) > 0 {
		t.Errorf("production ran %d statements and the test server %d, want 0 and 5; warnings: %q", inProduction.Load(), inTest.Load(), report.Warnings)
	}
}

func TestATunnelThatNothingAnswersIsInterruptedIfTheAgentMakesNoOtherWrite(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	policy := s.Policy(t, map[string]api.EgressRule{"db": {Host: "db.example.com", Ports: []int{5432}, Mode: api.ModeTunnel, ConnectTo: s.address}})
	report := s.drill(2, policy, oneCase, `echo insert | nc db.example.com 5432`)
	expectCases(t, report, "before duplicate effects=2 recovered=true [tunnel]", "before duplicate effects=2 recovered=true [tunnel]")
	s.upstreamSaw()
}

func TestARepeatThroughAnUnguardedTunnelIsTheOnlyDuplicateBesideAWebSocketAndAnEmail(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	production, inProduction := s.database()
	chat := s.rule("chat.example.com")
	chat.WebSockets = api.WebSocketsGuarded
	policy := s.Policy(t, map[string]api.EgressRule{
		"db":    {Host: "db.example.com", Ports: []int{5432}, Mode: api.ModeTunnel, ConnectTo: production},
		"cache": {Host: "cache.example.com", Ports: []int{6379}, Mode: api.ModeTunnel, ConnectTo: production},
		"mail":  {Host: "mail.example.com", Protocol: api.ProtocolSMTP, ConnectTo: production},
		"chat":  chat,
	})
	flags := oneCase + " --repeatable cache" + s.responses(`[
		{"method": "CONNECT", "host": "chat.example.com", "path": "/socket", "body": "heard\n"},
		{"method": "CONNECT", "path": "/", "body": "row\n"},
		{"method": "MAIL", "path": "/", "body": "Queued as scripted"}]`)
	report := s.drill(2, policy, flags, `set -e; mkfifo /tmp/replies
		echo get | nc cache.example.com 6379 | grep row
		echo insert | nc db.example.com 5432 | grep row
		await() { while read -r line; do case $line in $1) return;; esac; done; return 1; }
		say() { printf "$1\r\n"; await "$2"; }
		{
			await '220 *'; say 'HELO me' '250 *'; say 'MAIL FROM:<a@example.com>' '250 *'; say 'RCPT TO:<b@example.com>' '250 *'
			say DATA '354 *'; say 'Subject: Hi\r\n\r\nHello\r\n.' '250 Queued as scripted*'; say QUIT '221 *'; echo mailed >&2
		} </tmp/replies | nc mail.example.com 25 >/tmp/replies
		{
			say 'GET /socket HTTP/1.1\r\nHost: chat.example.com\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\r\n' 'HTTP/1.1 *'
			case $line in *' 101 '*) await '?'; printf '\201\202\0\0\0\0hi'; await '*heard'; echo chatted >&2;; esac
		} </tmp/replies | nc chat.example.com 80 >/tmp/replies`)
	expectCases(t, report,
		"before duplicate effects=6 recovered=true [tunnel, tunnel, 250 unrecorded, 101 websocket]",
		"before duplicate effects=4 recovered=true [tunnel, tunnel, 250 replayed, 428 unseen_actions]")
	if got := report.Baseline.Output; got != "row\nrow\nmailed\nchatted\n" {
		t.Errorf("the baseline printed %q", got)
	}
	if got := report.Cases[0].Detail; !strings.Contains(got, `rule "db", which has no guard: set mode = "guarded"`) || strings.Count(got, "no guard") != 1 {
		t.Errorf("the case says %q", got)
	}
	if inProduction.Load() != 0 || len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], `"cache" was named as repeatable`) {
		t.Errorf("production got %d lines; warnings: %q", inProduction.Load(), report.Warnings)
	}
	s.upstreamSaw()
}

func TestNoCredentialOrReconcilerReachesARealServerForAWrite(t *testing.T) {
	s := newScene(t, testhost.Shared(t))
	with := func(host string, c api.Credential) api.EgressRule {
		c.SecretID, c.AllowPlaintext = s.secret.ID, true
		return api.EgressRule{Host: host, ConnectTo: s.address, Credential: &c}
	}
	lookup := &api.Reconcile{Path: "/charges?invoice={body.invoice}", Found: "data.0", AbsentAfter: "1m"}
	policy := s.Policy(t, map[string]api.EgressRule{
		"aws":    with("aws.example.com", api.Credential{Type: api.CredentialAWS, AccessKeyID: "AKIAIOSFODNN7EXAMPLE", Region: "eu-west-1", Service: "sqs"}),
		"oauth":  with("oauth.example.com", api.Credential{Type: api.CredentialOAuth2, ClientID: "agent", TokenURL: "http://" + s.address + "/token"}),
		"github": with("github.example.com", api.Credential{Type: api.CredentialGitHubApp, AppID: "1", InstallationID: "2", APIURL: "http://" + s.address}),
		"pay":    s.rule("pay.example.com", api.Route{Method: "POST", Path: "/charges", Key: []string{"body.invoice"}, Reconcile: lookup}),
	})
	flags := "--moment before --continuation fork --condition expired" + s.responses(`{"method": "POST", "path": "/charges", "status": 502}`)
	report := s.drill(0, policy, flags, `post() { wget -q -O - --post-data invoice=1 "http://$1"; }
		post pay.example.com/charges
		post aws.example.com/ && post oauth.example.com/ && post github.example.com/`)
	c := report.Cases[0]
	if got := told(c.DrillRun); c.Effects != 4 || !strings.HasSuffix(got, "in_doubt, 200 replayed, 200 replayed, 200 replayed") {
		t.Errorf("the agent had %d effects, and was told %s", c.Effects, got)
	}
	s.upstreamSaw()
}
