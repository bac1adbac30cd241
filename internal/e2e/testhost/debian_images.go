package testhost

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/asset"
)

// DebianWithDocker is like Debian, with Docker, curl, kmod and a static BusyBox.
func DebianWithDocker(t testing.TB) string {
	t.Helper()
	return debianWith(t, "docker", "docker.io,iptables,curl,ca-certificates,busybox-static,kmod")
}

// DebianWithClients is like Debian, with Python, Node.js, msmtp, psql, ssh and wget.
func DebianWithClients(t testing.TB) string {
	t.Helper()
	return debianWith(t, "clients", "python3,nodejs,msmtp,postgresql-client,openssh-client,wget,ca-certificates")
}

// DebianWithJava is like Debian, with OpenJDK 17 alone.
func DebianWithJava(t testing.TB) string {
	t.Helper()
	return debianWith(t, "java", "openjdk-17-jre-headless,ca-certificates")
}

// debianWith makes the image of that kind, unless this machine has it already.
func debianWith(t testing.TB, kind, packages string) string {
	t.Helper()
	const name = "rootfs.tar"
	dir := filepath.Join(hostsetup.ToolsFromEnv().AssetsDir(), "tests", kind)
	made := func() bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	// Another test may be waiting for the result, so this one's end must not cancel it.
	err := asset.Ensure(context.Background(), dir, made, func(dest, _ string) error {
		out, err := exec.Command("mmdebstrap", "--variant=essential", "--architectures=amd64", "--include="+packages,
			"--dpkgopt=path-exclude=/usr/share/doc/*", "--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
			"--dpkgopt=path-include=/usr/share/man/man1", // Java does not install without it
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
