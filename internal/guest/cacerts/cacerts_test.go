package cacerts

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const rootAlias = "théirs [jdk]"

// noPassword has keytool write a store as a JDK's own is from Java 18 on.
var noPassword = []string{"-storetype", "PKCS12", "-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE", "-J-Dkeystore.pkcs12.macAlgorithm=NONE"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newCA(name string) []byte {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour)}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key))})
}

func keytool(t *testing.T, input []byte, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "keytool", append(args, "-J-Duser.language=en", "-J-XX:TieredStopAtLevel=1")...)
	cmd.Stdin, cmd.Env = bytes.NewReader(input), []string{"LC_ALL=C.UTF-8"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("keytool, which `make test` installs: %v\n%s", err, out)
	}
	return strings.ReplaceAll(string(out), "\r", "")
}

func storeOf(t *testing.T, root []byte, flags ...string) []byte {
	path := filepath.Join(t.TempDir(), "cacerts")
	keytool(t, root, slices.Concat([]string{"-importcert", "-noprompt", "-alias", rootAlias, "-keystore", path}, flags)...)
	return must(os.ReadFile(path))
}

// expectTrusted has Java read a store with no password, as it does for TLS, and returns the listing.
func expectTrusted(t *testing.T, store []byte, certs ...[]byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cacerts")
	if err := os.WriteFile(path, store, 0o600); err != nil {
		t.Fatal(err)
	}
	listing := keytool(t, []byte("\n"), "-list", "-rfc", "-keystore", path)
	missing := slices.ContainsFunc(certs, func(cert []byte) bool { return !strings.Contains(listing, string(cert)) })
	if missing || strings.Count(listing, "trustedCertEntry") != len(certs) {
		t.Fatalf("Java does not find just the %d certificates:\n%s", len(certs), listing)
	}
	return listing
}

func TestAStoreGainsTheCAAndKeepsItsRoots(t *testing.T) {
	for name, c := range map[string]struct {
		flags      []string
		keepsAlias bool
	}{
		"JKS":                      {[]string{"-storetype", "JKS", "-storepass", password}, true},
		"PKCS#12 with no password": {slices.Concat(noPassword, []string{"-storepass", "unused"}), true},
		"PKCS#12, encrypted":       {[]string{"-storetype", "PKCS12", "-storepass", password}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root, ca, next := newCA("root"), newCA("gateway"), newCA("gateway")
			store := must(Add(storeOf(t, root, c.flags...), ca))
			if !bytes.Equal(must(Add(store, ca)), store) {
				t.Error("adding the CA again changed the store")
			}
			listing := expectTrusted(t, must(Add(store, next)), root, ca, next)
			if c.keepsAlias && !strings.Contains(listing, rootAlias) {
				t.Errorf("the root has lost its alias:\n%s", listing)
			}
		})
	}
}

func TestAStoreThatCannotBeReadWholeIsRefused(t *testing.T) {
	root := newCA("root")
	jks := must(FromPEM(root))
	for name, store := range map[string][]byte{
		"empty":                     nil,
		"text":                      root,
		"cut short":                 jks[:len(jks)/2],
		"JKS, another password":     storeOf(t, root, "-storetype", "JKS", "-storepass", "another"),
		"PKCS#12, another password": storeOf(t, root, "-storetype", "PKCS12", "-storepass", "another"),
	} {
		if _, err := Add(store, newCA("gateway")); err == nil || !strings.Contains(err.Error(), password) {
			t.Errorf("%s: got %v, want an error that names the password", name, err)
		}
	}
}

func TestABundleBecomesAStore(t *testing.T) {
	first, second := newCA("root"), newCA("root")
	crlf := bytes.ReplaceAll(second, []byte("\n"), []byte("\r\n"))
	expectTrusted(t, must(FromPEM(slices.Concat([]byte("# a comment\n"), first, crlf, first))), first, second)
}
