// Package python tests the Python SDK, as its wheel has it, against a real hostd.
package python

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// Source returns a path under the SDK's directory.
func Source(name string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "../../../../tools/python", name)
}

// Interpreter returns a Python that has the SDK's dependencies, and what builds and tests it.
func Interpreter(t testing.TB) string {
	t.Helper()
	return testhost.Python(t, Source("requirements.txt"))
}

// Wheel builds the SDK. A program can import it with the wheel in its PYTHONPATH.
func Wheel(t testing.TB) string {
	t.Helper()
	// A build writes beside its source, and tests run as root.
	dir := t.TempDir()
	Run(t, exec.CommandContext(t.Context(), "cp", "-r", Source("src"), Source("pyproject.toml"), Source("hatch_build.py"), Source("README.md"), dir))
	build := exec.CommandContext(t.Context(), Interpreter(t), "-m", "hatchling", "build", "--target", "wheel")
	build.Dir = dir
	Run(t, build)
	return testhost.Must(filepath.Glob(filepath.Join(dir, "dist/*.whl")))(t)[0]
}

// Command is a Python that calls h, and none of the caller's own CAIRN_* settings.
func Command(t testing.TB, h *testhost.Host, interpreter, pythonPath string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), interpreter, args...)
	cmd.Env = append(os.Environ(), "PYTHONPATH="+pythonPath, "PYTHONDONTWRITEBYTECODE=1",
		"CAIRN_ENDPOINT="+h.Endpoint, "CAIRN_TOKEN=", "CAIRN_PROJECT=", "CAIRN_CA_CERT=")
	return cmd
}

// Run returns both outputs of a command that must succeed.
func Run(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}
