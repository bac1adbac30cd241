package testhost

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/host"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/asset"
)

const debianPackages = "python3,python3-requests,python3-pip,python3-venv,curl,git,ca-certificates"

// Debian returns the path of a root filesystem tar of Debian with Python, pip,
// venv, requests, curl and git. The first call on a machine makes it, in about
// a minute, and keeps it in the assets directory.
func Debian(t testing.TB) string {
	t.Helper()
	const name = "rootfs.tar"
	dir := filepath.Join(host.ToolsFromEnv().AssetsDir(), "tests", "debian")
	made := func() bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	// Another test may be waiting for the result, so this one's end must not cancel it.
	err := asset.Ensure(context.Background(), dir, made, func(dest, _ string) error {
		out, err := exec.Command("mmdebstrap", "--variant=essential", "--architectures=amd64", "--include="+debianPackages,
			"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
			"bookworm", filepath.Join(dest, name)).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, out[max(0, len(out)-4096):])
		}
		return nil
	})
	if err != nil {
		t.Fatalf("make a Debian image with mmdebstrap, which `make test-long` installs: %v", err)
	}
	return filepath.Join(dir, name)
}
