package testhost

import (
	"bytes"
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// Patience is how long a test waits for anything. It allows for a VM inside an
// emulated host, on a busy machine.
var Patience = func() time.Duration {
	if VMM() == "firecracker" {
		return 10 * time.Minute // its host may itself be emulated
	}
	return 3 * time.Minute
}()

// Must returns a function that fails the test on an error, and else gives the value.
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Eventually waits until check reports true.
func Eventually(t testing.TB, what string, check func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !check(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Build builds a template, and waits for the result.
func (h *Host) Build(ctx context.Context, name string, spec api.TemplateSpec) (*api.Template, error) {
	created, err := h.Client.Templates.Create(ctx, api.TemplateCreate{Naming: api.Naming{Name: name}, TemplateSpec: spec})
	if err != nil {
		return nil, err
	}
	return h.Client.WaitTemplate(ctx, created.ID)
}

// Template builds spec the first time that this host is asked for name.
func (h *Host) Template(t testing.TB, name string, spec api.TemplateSpec) *api.Template {
	t.Helper()
	return h.TemplateOf(t, name, func() api.TemplateSpec { return spec })
}

// TemplateOf is Template for a spec that is costly to make. One test calls spec while the others wait.
func (h *Host) TemplateOf(t testing.TB, name string, spec func() api.TemplateSpec) *api.Template {
	t.Helper()
	turn, _ := h.specTurns.LoadOrStore(name, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	build, known := h.templates.Load(name)
	if !known {
		made := spec()
		build = sync.OnceValues(func() (*api.Template, error) { return h.Build(context.Background(), name, made) })
		h.templates.Store(name, build)
	}
	return Must(build.(func() (*api.Template, error))())(t)
}

// Builtin is a 256 MiB template of the builtin image, and nothing else.
func (h *Host) Builtin(t testing.TB) *api.Template {
	t.Helper()
	return h.Template(t, Builtin.Name, Builtin.Spec)
}

// Small is the least template that boots.
func (h *Host) Small(t testing.TB) *api.Template {
	t.Helper()
	return h.Template(t, Small.Name, Small.Spec)
}

// WorkloadSpec runs the test workload, as /bin/workload, with heldMiB of data in memory.
func (h *Host) WorkloadSpec(t testing.TB, memoryMiB, heldMiB int) api.TemplateSpec {
	t.Helper()
	program := Must(h.Client.UploadFile(t.Context(), Bin("test-workload")))(t)
	return api.TemplateSpec{
		Image: api.ImageBuiltin, MemoryMiB: memoryMiB,
		Files: map[string]api.File{"/bin/workload": {SHA256: program.SHA256, Mode: "0755"}},
		Start: []string{"workload", "serve", strconv.Itoa(heldMiB)},
		Ready: &api.Ready{Port: 8080, Path: "/token", Timeout: "20m"},
	}
}

// Session starts a session or a fork, which is purged when the test ends.
func (h *Host) Session(t testing.TB, create api.SessionCreate) *api.Session {
	t.Helper()
	check := h.expectPool(t, create.CheckpointID)
	created := Must(h.Client.Sessions.Create(t.Context(), create))(t)
	t.Cleanup(func() {
		select {
		case <-h.exited:
		default:
			if err := h.Client.Sessions.Purge(context.Background(), created.ID); err != nil && !api.HasCode(err, api.CodeNotFound) {
				t.Error(err)
			}
		}
	})
	s := Must(h.Client.WaitSession(t.Context(), created.ID))(t)
	check(s.ID)
	return s
}

// Fork starts a shared fork.
func (h *Host) Fork(t testing.TB, c *api.Checkpoint) *api.Session {
	t.Helper()
	return h.Session(t, api.SessionCreate{CheckpointID: c.ID})
}

// Checkpoint captures a session.
func (h *Host) Checkpoint(t testing.TB, s *api.Session) *api.Checkpoint {
	t.Helper()
	c := Must(h.Client.Checkpoints.Create(t.Context(), api.CheckpointCreate{SessionID: s.ID}))(t)
	if h.pooled {
		h.KeepWarm(t, c.ID, 1)
	}
	return c
}

// Restore rolls a session back.
func (h *Host) Restore(t testing.TB, s *api.Session, c *api.Checkpoint) *api.Restore {
	t.Helper()
	check := h.expectPool(t, c.ID)
	restore := Must(h.Client.Restore(t.Context(), s.ID, api.RestoreCreate{CheckpointID: c.ID}))(t)
	check(s.ID)
	return restore
}

// Desire suspends or resumes a session.
func (h *Host) Desire(t testing.TB, s *api.Session, state api.DesiredState) *api.Session {
	t.Helper()
	return Must(h.Client.Sessions.Update(t.Context(), s.ID, api.SessionUpdate{DesiredState: &state}))(t)
}

// Policy makes a policy, and returns its ID as a session takes it.
func (h *Host) Policy(t testing.TB, egress map[string]api.EgressRule) *string {
	t.Helper()
	return &Must(h.Client.Policies.Create(t.Context(), api.PolicyCreate{Egress: egress}))(t).ID
}

// Try runs a shell script in a session, and returns its output, trimmed, and its exit code.
func (h *Host) Try(t testing.TB, s *api.Session, script string) (string, int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	var out bytes.Buffer
	code, err := h.Client.Run(ctx, s.ID, api.CommandCreate{Command: []string{"sh", "-c", script}}, client.Stdio{Out: &out, Err: &out})
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, &out)
	}
	return strings.TrimSpace(out.String()), code
}

// Sh is Try for a script that must succeed.
func (h *Host) Sh(t testing.TB, s *api.Session, script string) string {
	t.Helper()
	out, code := h.Try(t, s, script)
	if code != 0 {
		t.Fatalf("%s: exit code %d\n%s", script, code, out)
	}
	return out
}
