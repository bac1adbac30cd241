package agent

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

func plant(t *testing.T, root, name string, content []byte) (path string) {
	t.Helper()
	path = filepath.Join(root, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRedHatsRootsStayBesideTheCA(t *testing.T) {
	root := t.TempDir()
	plant(t, root, "/etc/pki/tls/certs/ca-bundle.crt", []byte("theirs\n"))
	plant(t, root, "/etc/pki/ca-trust/source/anchors/README", nil)
	if err := errors.Join(trust(root, []byte("ours\n")), trust(root, []byte("ours\n"))); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		systemBundle: "theirs\nours\n", "/etc/pki/tls/certs/ca-bundle.crt": "theirs\nours\n",
		localCert: "ours\n", "/etc/pki/ca-trust/source/anchors/cairn.crt": "ours\n",
		"/etc/pki/trust/anchors/cairn.crt": "",
	} {
		if got, err := os.ReadFile(filepath.Join(root, name)); string(got) != want {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
		}
	}
}

func TestATemplatesOwnVariableWins(t *testing.T) {
	env := environment(account{}, guest.CommandCreate{Env: map[string]string{"DENO_CERT": "/mine.pem"}})
	if env["DENO_CERT"] != "/mine.pem" || env["SSL_CERT_FILE"] != systemBundle {
		t.Errorf("the environment is %v", env)
	}
}

func TestAnImageWithNoRootsLeavesProgramsTheirOwn(t *testing.T) {
	for roots, replaces := range map[string]bool{"": false, "theirs\n": true} {
		root := t.TempDir()
		plant(t, root, systemBundle, []byte(roots))
		if err := trust(root, []byte("ours\n")); err != nil {
			t.Fatal(err)
		}
		names := variablesFor(root)
		if slices.Contains(names, "HEX_CACERTS_PATH") != replaces || slices.Contains(names, "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH") {
			t.Errorf("with the roots %q, the variables are %v", roots, names)
		}
	}
}

func TestOnlyJDKsStoresGainTheCA(t *testing.T) {
	root := t.TempDir()
	shared, store := plantStore(t, root, "etc/java/cacerts")
	strange := plant(t, root, "opt/fips/lib/security/cacerts", []byte("their root"))
	want := map[string]bool{
		shared: true, strange: false,
		plant(t, root, "opt/21/lib/security/cacerts", store):        true,
		plant(t, root, "opt/8/jre/lib/security/jssecacerts", store): true,
		plant(t, root, "srv/database/cacerts", store):               false,
	}
	links := filepath.Dir(plant(t, root, "usr/lib/jvm/17/lib/security/blocked.certs", nil))
	if err := errors.Join(os.Symlink(shared, links+"/cacerts"), os.Symlink("nowhere", links+"/jssecacerts")); err != nil {
		t.Fatal(err)
	}

	var warnings strings.Builder
	if err := trustPackages(root, pemOf("our CA"), &warnings); err != nil {
		t.Fatal(err)
	}
	for path, gains := range want {
		got, err := os.ReadFile(path)
		if !bytes.Contains(got, []byte("their root")) || bytes.Contains(got, []byte("our CA")) != gains {
			t.Errorf("%s holds %q (%v), want its root, and the CA: %t", path, got, err, gains)
		}
	}
	if got := warnings.String(); !strings.Contains(got, strange) || strings.Count(got, "\n") != 1 {
		t.Errorf("the warnings are %q, want one for %s", got, strange)
	}
}
