package agent

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// systemBundle is made if the image has none.
const systemBundle = "/etc/ssl/certs/ca-certificates.crt"

// localCert holds the gateway's CA alone.
const localCert = "/usr/local/share/ca-certificates/cairn.crt"

// localLink is what update-ca-certificates would make. Debian's Java looks only for such links.
const localLink = "/etc/ssl/certs/cairn.pem"

// otherBundles are where Red Hat, SUSE and Alpine keep theirs.
var otherBundles = []string{"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// otherAnchors are where Red Hat and SUSE look for what Debian and Alpine find beside localCert.
var otherAnchors = []string{"/etc/pki/ca-trust/source/anchors", "/etc/pki/trust/anchors"}

// trustVariables name the bundle to programs that carry their own.
var trustVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE",
	"DENO_CERT",
}

// rootVariables would take from their programs the roots that a tunnel's TLS needs, if the bundle had none.
// gRPC's is not here, since gRPC goes only through tunnels.
var rootVariables = []string{"HTTPLIB2_CA_CERTS", "HEX_CACERTS_PATH", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE"}

// variablesFor returns the variables that are to name the bundle of the image at root.
func variablesFor(root string) []string {
	bundle, noBundle := os.Stat(filepath.Join(root, systemBundle))
	ca, noCA := os.Stat(filepath.Join(root, localCert))
	if noBundle != nil || noCA != nil || bundle.Size() <= ca.Size() {
		return trustVariables
	}
	return slices.Concat(trustVariables, rootVariables)
}

// trust adds the gateway's CA to the bundles of the image at root, and to the directories
// from which its package manager would rebuild them, and a JDK's key store.
func trust(root string, ca []byte) (err error) {
	system := filepath.Join(root, systemBundle)
	for _, bundle := range otherBundles {
		bundle = filepath.Join(root, bundle)
		if !exists(bundle) {
			continue
		}
		err = errors.Join(err, addCert(bundle, ca))
		// The variables would otherwise hide the image's roots, which a tunnel's TLS needs.
		if !exists(system) {
			roots, unread := os.ReadFile(bundle)
			err = errors.Join(err, unread, addCert(system, roots))
		}
	}
	for _, dir := range otherAnchors {
		if exists(filepath.Join(root, dir)) {
			err = errors.Join(err, addCert(filepath.Join(root, dir, filepath.Base(localCert)), ca))
		}
	}
	err = errors.Join(err, addCert(system, ca), addCert(filepath.Join(root, localCert), ca))
	unlinked := os.Symlink(localCert, filepath.Join(root, localLink))
	if errors.Is(unlinked, fs.ErrExist) {
		return err
	}
	return errors.Join(err, unlinked)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func addCert(path string, ca []byte) error {
	bundle, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err != nil || bytes.Contains(bundle, ca) {
		return err
	}
	if len(bundle) > 0 && !bytes.HasSuffix(bundle, []byte("\n")) {
		bundle = append(bundle, '\n')
	}
	return os.WriteFile(path, append(bundle, ca...), 0o644)
}
