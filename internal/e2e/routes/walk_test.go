package routes

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// These say what each lesser token may use. Any other route must refuse it, so
// a new one fails the walk until someone has decided that it belongs here.
var (
	forSessionOrReader = []string{"GET /v1/info", "GET /v1/caller", "GET /v1/sessions/{ref}", "GET /v1/sessions/{ref}/stats", "GET /v1/sessions/{ref}/usage", "GET /v1/sessions/{ref}/egress"}
	forReader          = regexp.MustCompile(`^POST /v1/console-links$|^GET /v1/(project|inbox|pools|lineages/{ref}|events(/stream|/latest)?|hosts|quarantine|uploads/{sha256}|(restores|execs)/{ref}|(actions|proposals)(/{id})?|drills(/{\w+})?|` +
		`(templates|sessions|checkpoints|policies|secrets|ledgers|webhooks)(/{ref})?|checkpoints/{ref}/(verification|drift|actions))$`)
	forSession = regexp.MustCompile(`^\w+ /v1/sessions/{ref}/(commands|files|archive|ports|tunnels?|console|logs)\b`)
)

// victim is a project with one of everything, named so that a leak shows.
type victim struct {
	// ids holds an object's ID for each collection.
	ids    map[string]string
	client *client.Client
}

const victimName = "confidential"

func newVictim(t *testing.T, r remote) victim {
	upstream := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(upstream.Close)
	c, ctx, naming := r.local(t, "victim"), t.Context(), api.Naming{Name: victimName}
	policy := testhost.Must(c.Policies.Create(ctx, api.PolicyCreate{Naming: naming, Egress: map[string]api.EgressRule{
		"pay": {Host: "pay.test", ConnectTo: upstream.Listener.Addr().String()},
		"ask": {Host: "ask.test", ApprovalWait: "1ms", Routes: []api.Route{{Path: "/", TreatAs: api.TreatAsApprove}}},
	}}))(t)
	template := testhost.Must(c.Templates.Create(ctx, api.TemplateCreate{Naming: naming, TemplateSpec: api.TemplateSpec{Image: api.ImageBuiltin, MemoryMiB: 256}}))(t)
	testhost.Must(c.WaitTemplate(ctx, template.ID))(t)
	s := start(t, c, api.SessionCreate{Naming: naming, TemplateID: template.ID, PolicyID: &policy.ID})
	checkpoint := testhost.Must(c.Checkpoints.Create(ctx, api.CheckpointCreate{Naming: naming, SessionID: s.ID}))(t)
	testhost.Must(c.Run(ctx, s.ID, api.CommandCreate{Command: []string{"wget", "-O-", "--post-data=x", "http://pay.test/" + victimName}}, client.Stdio{}))(t)
	restore := testhost.Must(c.Restore(ctx, s.ID, api.RestoreCreate{CheckpointID: checkpoint.ID}))(t)
	testhost.Must(c.Run(ctx, s.ID, api.CommandCreate{Command: []string{"wget", "-O-", "--post-data=x", "http://ask.test/" + victimName}}, client.Stdio{}))(t)
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte(victimName), 0o600); err != nil {
		t.Fatal(err)
	}
	return victim{client: c, ids: map[string]string{
		"templates": template.ID, "sessions": s.ID, "checkpoints": checkpoint.ID, "policies": policy.ID,
		"execs": testhost.Must(c.Execs().Create(ctx, api.ExecCreate{
			Exec:   api.Exec{ID: api.NewID("cmd"), SessionID: s.ID},
			Detail: api.ExecDetail{ExecInputs: api.ExecInputs{Command: []string{victimName}}},
		}))(t).ID,
		"proposals": testhost.Must(c.Proposals(ctx, api.ProposalFilter{}))(t)[0].ID, "promotions": s.ID, "lineages": s.ID,
		"restores": restore.ID, "actions": restore.ActionsNotUndone[0].ID,
		"uploads":  testhost.Must(c.UploadFile(ctx, file))(t).SHA256,
		"secrets":  testhost.Must(c.Secrets.Create(ctx, api.SecretCreate{Naming: naming, Value: "v"}))(t).ID,
		"ledgers":  testhost.Must(c.Ledgers.Create(ctx, api.LedgerCreate{Naming: naming}))(t).ID,
		"webhooks": testhost.Must(c.Webhooks.Create(ctx, api.WebhookCreate{Naming: naming, URL: upstream.URL, SecretID: signingSecret(t, c).ID}))(t).ID,
		"tokens":   r.token(t, "victim", api.TokenCreate{Naming: naming, Role: api.RoleWrite}).ID,
	}}
}

var parameter = regexp.MustCompile(`{[^}]+}`)

// aim fills in a route for the victim's object, and for one that does not exist.
func (v victim) aim(route string) (real, absent, realID, absentID string) {
	collection := strings.Split(route, "/")[2]
	realID, ok := v.ids[collection]
	if !ok {
		realID = api.NewID("obj")
	}
	absentID = api.NewID(realID[:3])
	if collection == "uploads" {
		absentID = strings.Repeat("0", 64)
	}
	fill := func(id string) string {
		first := true
		return parameter.ReplaceAllStringFunc(route, func(string) string {
			if first {
				first = false
				return id
			}
			return "80"
		})
	}
	return fill(realID), fill(absentID), realID, absentID
}

// bodies are valid, so that a request gets as far as its object.
func (v victim) body(route string) string {
	for suffix, body := range map[string]string{
		"/commands": `{"command":["true"]}`, "/input": `{"offset":0}`, "/signal": `{"name":"SIGTERM"}`, "/waivers": `{"all":true}`,
		"/resolve": `{"happened":true}`, "/restores": fmt.Sprintf(`{"checkpoint_id":%q}`, v.ids["checkpoints"]),
		"POST /v1/sessions":    fmt.Sprintf(`{"checkpoint_id":%q}`, v.ids["checkpoints"]),
		"POST /v1/promotions":  fmt.Sprintf(`{"session_id":%q}`, v.ids["sessions"]),
		"POST /v1/checkpoints": fmt.Sprintf(`{"session_id":%q}`, v.ids["sessions"]),
		"POST /v1/policies":    fmt.Sprintf(`{"egress":{"a":{"host":"a.test","credential":{"secret_id":%q,"header":"A"}}}}`, v.ids["secrets"]),
		"POST /v1/tokens":      fmt.Sprintf(`{"role":"single-session","session_id":%q}`, v.ids["sessions"]),
		"POST /v1/templates":   fmt.Sprintf(`{"image":"builtin","files":{"/f":{"sha256":%q}}}`, v.ids["uploads"]),
	} {
		if strings.HasSuffix(route, suffix) {
			return body
		}
	}
	return "{}"
}

func (r remote) routes(t *testing.T, token string) (routes []string) {
	var document struct{ Paths map[string]map[string]any }
	if err := json.Unmarshal([]byte(r.send(t, "GET /v1/openapi.json", token, "").body), &document); err != nil {
		t.Fatal(err)
	}
	for path, methods := range document.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	if len(routes) < 50 {
		t.Fatalf("the document has only %d routes", len(routes))
	}
	slices.Sort(routes)
	return routes
}

func TestEveryRouteRefusesTheWrongCallerAndRevealsNothing(t *testing.T) {
	r := newRemote(t)
	v := newVictim(t, r)
	revoked := r.token(t, "victim", api.TokenCreate{Role: api.RoleAdmin})
	if err := v.client.RevokeToken(t.Context(), revoked.ID); err != nil {
		t.Fatal(err)
	}
	reader := r.token(t, "victim", api.TokenCreate{Role: api.RoleReadOnly}).Secret
	outsider := r.token(t, "outsider", api.TokenCreate{Role: api.RoleAdmin}).Secret
	forged := strings.Replace(outsider, "outsider", "victim", 1)
	guessed := api.FormatToken("victim", v.ids["tokens"], strings.Repeat("0", 64))
	neighbour := start(t, v.client, api.SessionCreate{TemplateID: v.ids["templates"], DesiredState: api.DesiredSuspended})
	neighbours := r.token(t, "victim", api.TokenCreate{Role: api.RoleSession, SessionID: neighbour.ID}).Secret
	own := r.token(t, "victim", api.TokenCreate{Role: api.RoleSession, SessionID: v.ids["sessions"]}).Secret
	before := r.send(t, "GET /v1/sessions/"+victimName, reader, "")

	for _, route := range append(r.routes(t, reader), "GET /v1/openapi.json", "GET /v1/no-such-route") {
		real, absent, realID, absentID := v.aim(route)
		documented := !strings.Contains(route, "openapi") && !strings.Contains(route, "no-such")
		// probe checks that an answer shows nothing of the victim, not even that the object exists.
		probe := func(who, token, project string) answer {
			got := r.send(t, real, token, v.body(route), api.HeaderProject, project)
			if real != absent {
				other := r.send(t, absent, token, v.body(route), api.HeaderProject, project)
				other.body = strings.ReplaceAll(other.body, absentID, realID)
				if got != other {
					t.Errorf("%s, %s: the object gives %v, and one that does not exist gives %v", route, who, got, other)
				}
			}
			for secret := range maps.Values(v.ids) {
				if strings.Contains(got.body, victimName) || (strings.Contains(got.body, secret) && !strings.Contains(real+v.body(route)+token, secret)) {
					t.Errorf("%s, %s: the answer reveals the victim: %s", route, who, got.body)
				}
			}
			return got
		}
		expect := func(who, token, project string, status int) {
			if got := probe(who, token, project); got.status != status {
				t.Errorf("%s, %s: got %v, want %d", route, who, got, status)
			}
		}
		for who, token := range map[string]string{"no token": "", "revoked": revoked.Secret, "forged": forged, "guessed": guessed} {
			expect(who, token, "victim", http.StatusUnauthorized)
		}
		expect("another project's, naming this one", outsider, "victim", http.StatusForbidden)
		if !documented {
			continue
		}
		reaches := real != route || v.body(route) != "{}"
		if got := probe("another project's", outsider, ""); reaches && got.status < 400 {
			t.Errorf("%s: another project's token got %v", route, got)
		}
		if route != "GET /v1/info" && route != "GET /v1/caller" {
			expect("another session's", neighbours, "", http.StatusForbidden)
		}
		if !slices.Contains(forSessionOrReader, route) && !forSession.MatchString(route) {
			if got := r.send(t, real, own, v.body(route)); got.status != http.StatusForbidden {
				t.Errorf("%s: the session's own token got %v", route, got)
			}
		}
		if !slices.Contains(forSessionOrReader, route) && !forReader.MatchString(route) {
			expect("read-only", reader, "", http.StatusForbidden)
		} else if got := r.send(t, real, reader, ""); got.status != http.StatusOK && !strings.Contains(route, "drills") {
			t.Errorf("%s: a read-only token should be let in, and got %v", route, got)
		}
	}
	if after := r.send(t, "GET /v1/sessions/"+victimName, reader, ""); after != before || after.status != http.StatusOK {
		t.Errorf("the walk changed the session from %v to %v", before, after)
	}
}
