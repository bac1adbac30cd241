//go:build long

package e2b

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongCodeInterpreterKeepsItsVariablesInAFork(t *testing.T) {
	const imports = "ipykernel.kernelapp, ipykernel.debugger, jupyter_client.manager, tornado.web, numpy.random, matplotlib.pyplot, matplotlib.backends.backend_agg"
	const source = "../../../examples/modules/code-interpreter"
	archive := testhost.DebianWithPythonPackages(t, source+"/cairn_interpreter/requirements.txt", imports)
	python := testhost.Python(t, "testdata/interpreter-requirements.txt")
	s := newSite(t)

	module := t.TempDir()
	check(t, os.CopyFS(module, os.DirFS(source)))
	settings := filepath.Join(t.TempDir(), "settings.tfrc")
	check(t, os.WriteFile(settings, fmt.Appendf(nil, "provider_installation {\n dev_overrides { \"cairn-runtime/cairn\" = %q }\n}\n", testhost.Bin("")), 0o600))
	terraform := func(args ...string) {
		cmd := exec.CommandContext(t.Context(), "terraform", append(args, "-no-color")...)
		cmd.Dir = module
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TF_CLI_CONFIG_FILE=" + settings, "CHECKPOINT_DISABLE=1", "CAIRN_ENDPOINT=" + s.Endpoint}
		t.Log(run(t, cmd))
	}
	terraform("test")
	terraform("apply", "-auto-approve", "-var=install_packages=false", "-var=image_archive="+archive)

	t.Log(run(t, s.command(t, python, "-B", "testdata/interpreter.py")))
}
