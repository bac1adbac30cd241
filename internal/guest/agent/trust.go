package agent

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// systemBundle is made if the image has none.
const systemBundle = "/etc/ssl/certs/ca-certificates.crt"

// localCert holds the gateway's CA alone.
const localCert = "/usr/local/share/ca-certificates/cairn.crt"

// otherBundles are where Red Hat, SUSE and Alpine keep theirs.
var otherBundles = []string{"/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// trustVariables name the bundle to programs that carry their own.
var trustVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE",
}

// trust adds the gateway's CA to the image's bundles, and to the directory
// from which update-ca-certificates would rebuild them.
func trust(ca []byte) error {
	err := errors.Join(addCert(systemBundle, ca), addCert(localCert, ca))
	for _, bundle := range otherBundles {
		if _, missing := os.Stat(bundle); missing == nil {
			err = errors.Join(err, addCert(bundle, ca))
		}
	}
	return err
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
