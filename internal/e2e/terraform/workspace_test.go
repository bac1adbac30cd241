package terraform

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func terraformPath(t *testing.T) string {
	t.Helper()
	path, err := exec.LookPath(cmp.Or(os.Getenv("TF_ACC_TERRAFORM_PATH"), "terraform"))
	if err != nil {
		t.Fatalf("%v: run the tests with `make test`", err)
	}
	return path
}

// workspace runs Terraform with the built provider, for what the test
// framework hides: flags, exit codes, warnings, signals, and the files it writes.
type workspace struct {
	t       *testing.T
	dir     string
	env     []string
	program string
}

func newWorkspace(t *testing.T, h *testhost.Host) *workspace {
	w := &workspace{t: t, dir: t.TempDir(), program: terraformPath(t)}
	w.write("cli.rc", fmt.Sprintf("provider_installation {\n dev_overrides {\n \"cairn-runtime/cairn\" = %q\n }\n}\n", testhost.Bin("")))
	w.write("versions.tf", "terraform {\n required_providers {\n cairn = { source = \"cairn-runtime/cairn\" }\n }\n}\n")
	w.env = []string{
		"TF_CLI_CONFIG_FILE=" + w.path("cli.rc"), "TF_INPUT=0", "TF_CLI_ARGS=-no-color", "CHECKPOINT_DISABLE=1",
		"CAIRN_ENDPOINT=" + h.Endpoint, "CAIRN_PROJECT=", "CAIRN_TOKEN=",
	}
	return w
}

var findNewest = sync.OnceValues(func() ([]byte, error) {
	find := exec.Command("../../../tools/setup/find-terraform")
	find.Stderr = os.Stderr
	return find.Output()
})

// newest switches to a Terraform that has actions, queries and identity, whichever the other tests use.
func (w *workspace) newest() *workspace {
	w.program = strings.TrimSpace(string(testhost.Must(findNewest())(w.t)))
	return w
}

// cairn runs the CLI, with a secret on its standard input.
func (w *workspace) cairn(args ...string) {
	w.t.Helper()
	cmd := exec.CommandContext(w.t.Context(), testhost.Bin("cairn"), args...)
	cmd.Dir, cmd.Env, cmd.Stdin = w.dir, append(os.Environ(), w.env...), strings.NewReader("whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3")
	if out, err := cmd.CombinedOutput(); err != nil {
		w.t.Fatalf("cairn %s: %v\n%s", args, err, out)
	}
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workspace) write(name, text string) {
	must(w.t, os.WriteFile(w.path(name), []byte(text), 0o600))
}

func (w *workspace) read(name string) string {
	return string(testhost.Must(os.ReadFile(w.path(name)))(w.t))
}

func (w *workspace) configure(format string, args ...any) {
	w.write("main.tf", fmt.Sprintf(format, args...))
}

func (w *workspace) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.t.Context(), w.program, args...)
	cmd.Dir, cmd.Env = w.dir, append(os.Environ(), w.env...)
	return cmd
}

// run checks the exit code, and that the output has the texts in order.
func (w *workspace) run(code int, args []string, texts ...string) string {
	w.t.Helper()
	cmd := w.command(args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || !says(texts...).Match(out) {
		w.t.Fatalf("terraform %s: %v, want exit code %d and %q:\n%s", args, err, code, texts, out)
	}
	return string(out)
}

func apply(flags ...string) []string { return append([]string{"apply", "-auto-approve"}, flags...) }

func (w *workspace) planIsEmpty() {
	w.t.Helper()
	w.run(0, []string{"plan", "-detailed-exitcode"})
}

func (w *workspace) planShows(texts ...string) {
	w.t.Helper()
	w.run(2, []string{"plan", "-detailed-exitcode"}, texts...)
}
