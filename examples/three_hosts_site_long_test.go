//go:build long

package examples

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

const loopbackHosts = "host-1 127.0.0.11\nhost-2 127.0.0.12\nhost-3 127.0.0.13\n"

func writeText(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func mustRun(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
}

func configuredSite(t *testing.T) string {
	t.Helper()
	site := t.TempDir()
	writeText(t, site+"/hosts", loopbackHosts)
	mustRun(t, "three-hosts/configure", site)
	return site
}

// A machine is the directory that stands for its root.
type machine string

// unit returns the command and the variables of one of the units, with their paths moved under the machine's root.
func (m machine) unit(t *testing.T, name string) (command, env []string, dir string) {
	t.Helper()
	root := string(m)
	move := strings.NewReplacer("\\\n", "", "/etc/", root+"/etc/", "/var/", root+"/var/", "/run/", root+"/run/")
	for line := range strings.Lines(move.Replace(readText(t, root+"/etc/systemd/system/"+name))) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), "="); key {
		case "ExecStart":
			command = strings.Fields(value)
		case "Environment":
			env = append(env, value)
		case "EnvironmentFile":
			env = append(env, strings.Fields(move.Replace(readText(t, value)))...)
		case "LoadCredential":
			id, source, _ := strings.Cut(value, ":")
			writeText(t, filepath.Join(root, "run/credentials", name, id), readText(t, source))
		case "StateDirectory":
			dir = filepath.Join(root, "var/lib", value)
			if err := os.MkdirAll(dir, 0o700); err != nil {
				t.Fatal(err)
			}
		}
	}
	return command, env, dir
}

func (m machine) start(t *testing.T, name string) (kill func()) {
	t.Helper()
	command, env, dir := m.unit(t, name)
	return startServer(t, dir, env, command...)
}

// startServer runs a program until it is killed or the test ends, and shows the end of its log if that fails.
func startServer(t *testing.T, dir string, env []string, command ...string) (kill func()) {
	t.Helper()
	log := testhost.Must(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	defer log.Close()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(env, "HOME="+dir, "TMPDIR="+dir), log, log
	// A test that panics must not leave the ports taken.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v: run the test with `make test-long`", err)
	}
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have exited
		_ = cmd.Wait()
	})
	t.Cleanup(func() {
		kill()
		if said := readText(t, log.Name()); t.Failed() {
			t.Logf("%s in %s:\n%s", command[0], dir, said[max(0, len(said)-3000):])
		}
	})
	return kill
}

// siteFiles returns all that the script wrote, and checks that only root may read the secrets among it.
func siteFiles(t *testing.T, site string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(site, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "hosts" {
			return err
		}
		text := readText(t, path)
		files[path] = text
		secret := strings.Contains(text, "PRIVATE KEY") || strings.Contains(text, "cairn-key-1") || strings.Contains(text, "secret")
		if mode := testhost.Must(entry.Info())(t).Mode(); secret && mode != 0o600 {
			t.Errorf("%s has the mode %s", path, mode)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestLongConfiguringAgainChangesOnlyACertificateNearItsEnd(t *testing.T) {
	site := configuredSite(t)
	before := siteFiles(t, site)
	writeText(t, site+"/hosts", "\ufeff# From Windows\r\n"+strings.TrimSpace(strings.ReplaceAll(loopbackHosts, "\n", "\r\n")))
	mustRun(t, "three-hosts/configure", site)
	if !maps.Equal(before, siteFiles(t, site)) {
		t.Error("a second run changed a file")
	}

	old, copied := site+"/pki/host-2-127.0.0.12-api", site+"/machines/host-2/etc/cairn/api.crt"
	mustRun(t, "openssl", "req", "-x509", "-new", "-key", old+".key", "-CA", site+"/pki/ca.crt", "-CAkey", site+"/pki/ca.key",
		"-days", "20", "-subj", "/CN=api", "-out", old+".crt")
	mustRun(t, "three-hosts/configure", site)
	mustRun(t, "openssl", "x509", "-in", copied, "-checkend", "30000000")
	for path, text := range siteFiles(t, site) {
		if renewed := path == old+".crt" || path == copied; renewed == (text == before[path]) {
			t.Errorf("%s should have changed: %v", path, renewed)
		}
	}
}

func TestLongConfigureRefusesABadListAndALostKey(t *testing.T) {
	site := configuredSite(t)
	if err := os.Remove(site + "/shared/cluster.key"); err != nil {
		t.Fatal(err)
	}
	for hosts, want := range map[string]string{
		"a 127.0.0.1\n":              "must list three",
		"a 127.0.0.1\nb 127.0.0.1\n": "listed twice",
		"../a 127.0.0.1\n":           "not a lowercase name",
		"a 127.0.0.256\n":            "an IPv4 address",
		loopbackHosts:                "cluster.key is missing",
	} {
		writeText(t, site+"/hosts", hosts)
		out, err := exec.CommandContext(t.Context(), "three-hosts/configure", site).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%q: %v, want %q in: %s", hosts, err, want, out)
		}
	}
}

func TestLongTheAlertsPassPromtool(t *testing.T) {
	site := configuredSite(t)
	writeText(t, site+"/prometheus/cairn.token", "unused")
	mustRun(t, "promtool", "check", "config", site+"/prometheus/prometheus.yml")
	mustRun(t, "promtool", "test", "rules", "three-hosts/prometheus/alerts_test.yml")
}
