//go:build long

package continuation

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongJavaTrustsTheGateway(t *testing.T) {
	const (
		java = "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp /app Call "
		// Debian's JDK has a link to the system's JKS. One from a tarball has a PKCS#12 store of its own.
		unpackJDK = "cp --remove-destination /app/cacerts /usr/lib/jvm/java-17-openjdk-amd64/lib/security/cacerts"
	)
	w, dir := newWorld(t), t.TempDir()
	w.onHost("javac", "--release", "11", "-d", dir, "testdata/Call.java")
	root := testhost.Must(x509.ParseCertificate(w.cert.Certificate[0]))(t)
	store := testhost.Must(pkcs12.Passwordless.EncodeTrustStore([]*x509.Certificate{root}, ""))(t)
	if err := os.WriteFile(filepath.Join(dir, "cacerts"), store, 0o600); err != nil {
		t.Fatal(err)
	}
	s := w.sessionOf(w.h.Template(t, "java", api.TemplateSpec{
		ImageArchiveSHA256: w.upload(testhost.DebianWithJava(t)), MemoryMiB: 384, DiskMiB: 1024, BuildPolicyID: w.policyID,
		Files: map[string]api.File{
			"/app/Call.class": {SHA256: w.upload(filepath.Join(dir, "Call.class"))},
			"/app/cacerts":    {SHA256: w.upload(filepath.Join(dir, "cacerts"))},
		},
		Setup: []string{java + "GET " + charges + " && " + unpackJDK},
	}))
	w.had(1)
	w.expect(s, java+"POST "+charges, "charge 2")

	refusal, _ := w.h.Try(t, s, unpackJDK+" && "+java+"POST "+charges)
	w.mentions(refusal, "PKIX path building failed")
	w.mentions(w.h.Sh(t, s, "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=/etc/ssl/cairn.jks "+java+"POST "+charges), "charge 3")
	w.expect(s, "cairn-guest trust && "+java+"POST "+charges, "charge 4")

	// Debian's package makes its store in this way when it is installed.
	w.h.Sh(t, s, "rm /etc/ssl/certs/java/cacerts && /var/lib/dpkg/info/ca-certificates-java.postinst configure")
	w.expect(s, "grep -ao debian:cairn.pem /etc/ssl/certs/java/cacerts", "debian:cairn.pem")
}
