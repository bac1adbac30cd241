package upgrade

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// A site is a host as its users reach it: through one release's CLI and provider.
type site struct {
	t *testing.T
	*testhost.Host
	clients string // the directory of those programs
	workdir string // Terraform's
	env     []string
}

func (s site) in(t *testing.T) site {
	s.t = t
	return s
}

func (s site) using(clients string) site {
	s.clients = clients
	return s
}

func (s site) with(variables ...string) site {
	s.env = slices.Concat(s.env, variables)
	return s
}

func (s site) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), program, args...)
	cmd.Dir = s.workdir
	cmd.Env = slices.Concat(os.Environ(), []string{"CAIRN_ENDPOINT=" + s.Endpoint, "CAIRN_PROJECT=", "CAIRN_TOKEN="}, s.env)
	return cmd
}

// run checks a program's exit code, and returns its standard output, trimmed.
func (s site) run(code int, cmd *exec.Cmd) string {
	s.t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != code {
		s.t.Fatalf("%s: %v, want exit code %d\n%s%s", cmd, err, code, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (s site) program(name string, args ...string) *exec.Cmd {
	return s.command(filepath.Join(s.clients, name), args...)
}

func (s site) cairn(args ...string) string {
	s.t.Helper()
	return s.run(0, s.program("cairn", args...))
}

// sh runs a script in a session.
func (s site) sh(session, script string) string {
	s.t.Helper()
	return s.cairn("exec", session, "--no-stdin", "--timeout", testhost.Patience.String(), "--", "sh", "-c", script)
}

func (s site) terraform(args ...string) string {
	s.t.Helper()
	settings := filepath.Join(s.t.TempDir(), "terraform.rc")
	check(s.t, os.WriteFile(settings, fmt.Appendf(nil, "provider_installation {\n dev_overrides {\n \"cairn-runtime/cairn\" = %q\n }\n}\n", s.clients), 0o600))
	s = s.with("TF_CLI_CONFIG_FILE="+settings, "TF_INPUT=0", "TF_CLI_ARGS=-no-color", "CHECKPOINT_DISABLE=1")
	return s.run(0, s.command("terraform", args...))
}

func (s site) planIsEmpty() {
	s.t.Helper()
	s.terraform("plan", "-detailed-exitcode")
}

// apply also makes later plans want that state of the resting session.
func (s site) apply(restingState string) {
	s.t.Helper()
	check(s.t, os.WriteFile(filepath.Join(s.workdir, "terraform.tfvars"), fmt.Appendf(nil, "resting_state = %q\n", restingState), 0o600))
	s.terraform("apply", "-auto-approve")
}

func (s site) same(what string, got, want any) {
	s.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
