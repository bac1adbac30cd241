package continuation

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestMain(m *testing.M) { testhost.Main(m) }

const (
	payHost = "pay.example.com"
	charges = "https://" + payHost + "/v1/charges"

	order    = `'{"invoice":"A-1","amount":100}'`
	reworded = `'{"invoice":"A-1","amount":100,"note":"again"}'`
	another  = `'{"invoice":"B-2","amount":5}'`

	reset   = "reset"
	held    = "428 unseen_actions"
	inDoubt = "502 in_doubt"
	denied  = "403 egress_denied"
)

func sent(effect int) string     { return fmt.Sprint("200 charge ", effect) }
func replayed(effect int) string { return fmt.Sprint("200 replayed charge ", effect) }

// pay returns a script that posts each body.
func pay(bodies ...string) string { return "agent post " + charges + " " + strings.Join(bodies, " ") }

// payAndRetry returns a script that posts the order, and again if it is reset.
func payAndRetry() string { return "agent post -retry " + charges + " " + order }

// world is one test's upstream, policy and ledger.
type world struct {
	*upstream
	t                  *testing.T
	h                  *testhost.Host
	policyID, ledgerID string
}

// newWorld runs a test beside the others, on the package's hostd.
func newWorld(t *testing.T) *world {
	t.Parallel()
	return worldOn(t, testhost.Shared(t), payHost)
}

func worldOn(t *testing.T, h *testhost.Host, host string) *world {
	w := &world{upstream: newUpstream(t, host), t: t, h: h}
	w.policyID = *h.Policy(t, map[string]api.EgressRule{"service": w.rule})
	w.ledgerID = testhost.Must(h.Client.Ledgers.Create(t.Context(), api.LedgerCreate{}))(t).ID
	return w
}

// allow makes the policy allow upstream, by its rule as change leaves it.
func (w *world) allow(change func(*api.EgressRule)) {
	w.t.Helper()
	change(&w.rule)
	w.setEgress(map[string]api.EgressRule{"service": w.rule})
}

func (w *world) revoke() { w.setEgress(map[string]api.EgressRule{}) }
func (w *world) grant()  { w.allow(func(*api.EgressRule) {}) }

func (w *world) setEgress(egress map[string]api.EgressRule) {
	w.t.Helper()
	testhost.Must(w.h.Client.Policies.Update(w.t.Context(), w.policyID, api.PolicyUpdate{Egress: &egress}))(w.t)
}

// useSecret has the gateway send value as a bearer token, and returns the secret's ID.
func (w *world) useSecret(value, env string) string {
	w.t.Helper()
	id := w.secret(value)
	w.allow(func(r *api.EgressRule) {
		r.Credential = &api.Credential{SecretID: id, Header: "Authorization", Prefix: "Bearer ", Env: env}
	})
	return id
}

func (w *world) secret(value string) (id string) {
	w.t.Helper()
	return testhost.Must(w.h.Client.Secrets.Create(w.t.Context(), api.SecretCreate{Value: value}))(w.t).ID
}

// session starts a new family, with the agent in its guest.
func (w *world) session() *api.Session {
	w.t.Helper()
	return w.sessionWith("agent")
}

// sessionWith starts a session of the builtin image, with one of the tests' programs.
func (w *world) sessionWith(program string) *api.Session {
	w.t.Helper()
	return w.sessionOf(w.h.TemplateOf(w.t, program, func() api.TemplateSpec {
		file := api.File{SHA256: w.upload(testhost.Bin("test-" + program)), Mode: "0755"}
		return api.TemplateSpec{Image: api.ImageBuiltin, MemoryMiB: 256, Files: map[string]api.File{"/bin/" + program: file}}
	}))
}

func (w *world) upload(path string) (sha256 string) {
	w.t.Helper()
	return testhost.Must(w.h.Client.UploadFile(w.t.Context(), path))(w.t).SHA256
}

func (w *world) sessionOf(template *api.Template) *api.Session {
	w.t.Helper()
	return w.h.Session(w.t, api.SessionCreate{TemplateID: template.ID, PolicyID: &w.policyID, LedgerID: w.ledgerID})
}

func (w *world) checkpoint(s *api.Session) *api.Checkpoint {
	w.t.Helper()
	return w.h.Checkpoint(w.t, s)
}

// restore takes no safety checkpoint, which would only cost time.
func (w *world) restore(s *api.Session, c *api.Checkpoint) *api.Restore {
	w.t.Helper()
	return testhost.Must(w.h.Client.Restore(w.t.Context(), s.ID, api.RestoreCreate{CheckpointID: c.ID, Discard: true}))(w.t)
}

func (w *world) fork(c *api.Checkpoint, mode api.LedgerMode) *api.Session {
	w.t.Helper()
	return w.h.Session(w.t, api.SessionCreate{CheckpointID: c.ID, LedgerMode: mode})
}

// expect runs a script, which must succeed and print the lines.
func (w *world) expect(s *api.Session, script string, lines ...string) {
	w.t.Helper()
	w.same(script, w.h.Sh(w.t, s, script), strings.Join(lines, "\n"))
}

// start runs a script in the background. The ID holds in every copy of the guest.
func (w *world) start(s *api.Session, script string) (id string) {
	w.t.Helper()
	create := api.CommandCreate{Command: []string{"sh", "-c", script}, Detach: true}
	return testhost.Must(w.h.Client.StartCommand(w.t.Context(), s.ID, create))(w.t).ID
}

// finish waits for what start began, and returns all that it printed.
func (w *world) finish(s *api.Session, id string) string {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), testhost.Patience)
	defer cancel()
	var out bytes.Buffer
	if _, err := w.h.Client.Attach(ctx, s.ID, id, client.Stdio{Out: &out, Err: &out}); err != nil {
		w.t.Fatalf("%v\n%s", err, &out)
	}
	return strings.TrimSpace(out.String())
}

func (w *world) expectEnd(s *api.Session, id string, lines ...string) {
	w.t.Helper()
	w.same("the command", w.finish(s, id), strings.Join(lines, "\n"))
}

func (w *world) signal(s *api.Session, id, name string) {
	w.t.Helper()
	if err := w.h.Client.Signal(w.t.Context(), s.ID, id, name); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) same(what, got, want string) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s gave:\n%s\nwant:\n%s", what, got, want)
	}
}

func (w *world) mentions(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Fatalf("%q is missing from:\n%s", part, text)
		}
	}
}

func (w *world) lacks(text string, secrets ...string) {
	w.t.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) {
			w.t.Fatalf("%q is in:\n%s", secret, text)
		}
	}
}

// awaitAction returns the ID of the ledger's latest action in a state, once there is one.
func (w *world) awaitAction(state api.ActionState) (id string) {
	w.t.Helper()
	testhost.Eventually(w.t, "an action is "+string(state), func() bool {
		for _, action := range testhost.Must(w.h.Client.Actions(w.t.Context(), api.ActionFilter{Ledger: w.ledgerID, State: state}))(w.t) {
			id = action.ID
		}
		return id != ""
	})
	return id
}

// cairn runs the CLI, which must succeed, with stdin as its input.
func (w *world) cairn(stdin string, args ...string) string {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), testhost.Bin("cairn"), args...)
	cmd.Env, cmd.Stdin = append(os.Environ(), "CAIRN_ENDPOINT="+w.h.Endpoint), strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("cairn %q: %v\n%s", args, err, out)
	}
	return string(out)
}

// happened resolves the action that is in doubt, with the answer that was lost.
func (w *world) happened(answer string) {
	w.t.Helper()
	w.cairn(answer, "ledger", "resolve", w.awaitAction(api.ActionInDoubt), "--happened", "--response", "-")
}
