package agent

import (
	"bytes"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest/cacerts"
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
	if env["DENO_CERT"] != "/mine.pem" || env["HEX_CACERTS_PATH"] != systemBundle {
		t.Errorf("the environment is %v", env)
	}
}

func TestOnlyJDKsStoresGainTheCA(t *testing.T) {
	cert := func(text string) []byte {
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte(text)})
	}
	store, err := cacerts.FromPEM(cert("their root"))
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	shared, strange := plant(t, root, "etc/java/cacerts", store), plant(t, root, "opt/fips/lib/security/cacerts", []byte("their root"))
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
	if err := trustPackages(root, cert("our CA"), &warnings); err != nil {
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
