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

// DebianWithPythonPackages is like DebianWithClients, with what a requirements file pins. The modules
// that imports lists, with commas, are compiled already, which an emulated guest is slow to do.
func DebianWithPythonPackages(t testing.TB, requirements, imports string) string {
	t.Helper()
	const name, python = "rootfs.tar", "3.11"
	base := DebianWithClients(t) // Unlike Debian, it has useradd and libstdc++, which wheels expect.
	sum := sha256.Sum256(append(Must(os.ReadFile(requirements))(t), imports...))
	dir := filepath.Join(hostsetup.ToolsFromEnv().AssetsDir(), "tests", fmt.Sprintf("debian-python-%.8x", sum))
	made := func() bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	// Another test may be waiting for the result, so this one's end must not cancel it.
	err := asset.Ensure(context.Background(), dir, made, func(dest, root string) error {
		for _, args := range [][]string{
			{"tar", "-C", root, "--numeric-owner", "-xf", base},
			{
				"python3", "-m", "pip", "install", "--disable-pip-version-check", "--no-compile", "--no-deps", "--only-binary=:all:",
				"--python-version", python, "--target", filepath.Join(root, "usr/local/lib/python"+python, "dist-packages"), "-r", requirements,
			},
			{"chroot", root, "/usr/bin/env", "-i", "/usr/bin/python3", "-c", "import " + imports},
			{"tar", "-C", root, "--numeric-owner", "-cf", filepath.Join(dest, name), "."},
		} {
			if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
				return fmt.Errorf("%q: %w\n%s", args, err, out[max(0, len(out)-4096):])
			}
		}
		return nil
	})
	if err != nil {
		t.Fatalf("make a Debian image with what %s lists: %v", requirements, err)
	}
	return filepath.Join(dir, name)
}
