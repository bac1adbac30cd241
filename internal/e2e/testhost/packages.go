package testhost

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/asset"
)

// Python returns the interpreter of a virtual environment that has what a requirements
// file pins. Tests share it, so they must not change it. Run its programs with -m.
func Python(t testing.TB, requirements string) string {
	t.Helper()
	dir := installed(t, "python", []string{requirements},
		[]string{"python3", "-m", "venv", "."},
		[]string{"bin/python", "-m", "pip", "install", "--disable-pip-version-check", "-r", filepath.Base(requirements)})
	return filepath.Join(dir, "bin", "python")
}

// NodeModules returns the node_modules for the package.json and package-lock.json in project.
// Tests share it, so they must not change it.
func NodeModules(t testing.TB, project string) string {
	t.Helper()
	dir := installed(t, "node", []string{filepath.Join(project, "package.json"), filepath.Join(project, "package-lock.json")},
		[]string{"npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"})
	return filepath.Join(dir, "node_modules")
}

// installed returns a directory in which commands have run beside copies of files. That
// happens once on a machine, and again when a file changes.
func installed(t testing.TB, kind string, files []string, commands ...[]string) string {
	t.Helper()
	contents, sum := map[string][]byte{}, sha256.New()
	for _, file := range files {
		content := Must(os.ReadFile(file))(t)
		contents[filepath.Base(file)] = content
		sum.Write(content)
	}
	dir := filepath.Join(hostsetup.ToolsFromEnv().AssetsDir(), "tests", fmt.Sprintf("%s-%.8x", kind, sum.Sum(nil)))
	made := func() bool {
		_, err := os.Stat(dir)
		return err == nil
	}
	// Another test may be waiting for the result, so this one's end must not cancel it.
	err := asset.Ensure(context.Background(), dir, made, func(dest, _ string) error {
		for name, content := range contents {
			if err := os.WriteFile(filepath.Join(dest, name), content, 0o644); err != nil {
				return err
			}
		}
		for _, args := range commands {
			command := exec.Command(args[0], args[1:]...)
			command.Dir = dest
			if out, err := command.CombinedOutput(); err != nil {
				return fmt.Errorf("%q: %w\n%s", args, err, out[max(0, len(out)-4096):])
			}
		}
		return nil
	})
	if err != nil {
		t.Fatalf("install what %s lists: %v", files[0], err)
	}
	return dir
}
