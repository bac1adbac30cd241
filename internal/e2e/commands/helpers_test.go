package commands

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestMain(m *testing.M) { testhost.MainWith(m, testhost.Builtin) }

// terminal runs the built cairn against the package's hostd.
type terminal struct {
	*testhost.Host
	t *testing.T
}

func newTerminal(t *testing.T) terminal { return terminal{Host: testhost.Shared(t), t: t} }

func (c terminal) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.t.Context(), c.Bin("cairn"), args...)
	cmd.Env = append(os.Environ(), "CAIRN_ENDPOINT="+c.Endpoint, "CAIRN_PROJECT=", "CAIRN_TOKEN=", "CAIRN_CA_CERT=", "FROM_OUTSIDE=passed")
	return cmd
}

func (c terminal) run(stdin string, args ...string) (stdout, stderr string, code int) {
	c.t.Helper()
	var out, errOut bytes.Buffer
	cmd := c.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errOut
	if err := cmd.Run(); cmd.ProcessState == nil {
		c.t.Fatal(err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// expect runs a line that has no quoting, and checks its exit code and that
// each text is in what it prints.
func (c terminal) expect(code int, line string, texts ...string) string {
	c.t.Helper()
	stdout, stderr, got := c.run("", strings.Fields(line)...)
	if got != code {
		c.t.Fatalf("cairn %s: exit code %d, want %d\n%s%s", line, got, code, stdout, stderr)
	}
	for _, text := range texts {
		if !strings.Contains(stdout+stderr, text) {
			c.t.Errorf("cairn %s did not print %q:\n%s%s", line, text, stdout, stderr)
		}
	}
	return stdout
}

func asJSON[T any](c terminal, line string) (result T) {
	c.t.Helper()
	if out := c.expect(0, "--json "+line); json.Unmarshal([]byte(out), &result) != nil || strings.HasPrefix(out, "null") {
		c.t.Fatalf("cairn --json %s printed %q", line, out)
	}
	return result
}

func (c terminal) session(name string, policy *string) *api.Session {
	c.t.Helper()
	return c.Session(c.t, api.SessionCreate{Naming: api.Naming{Name: name}, TemplateID: c.Builtin(c.t).ID, PolicyID: policy})
}
