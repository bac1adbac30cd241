package agent

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyPackagesOwnBundlesGainTheCA(t *testing.T) {
	const trusting, unchanged = "theirs\nours\n", "theirs"
	want := map[string]string{
		"app/.venv/lib/python3.12/site-packages/certifi/cacert.pem":              trusting,
		"app/.venv/lib/python3.12/site-packages/stripe/data/ca-certificates.crt": trusting,
		"usr/local/bundle/gems/stripe-13.0.0/lib/data/ca-certificates.crt":       trusting,
		"srv/vendor/stripe/stripe-php/data/ca-certificates.crt":                  trusting,
		"usr/local/bundle/gems/httpclient-2.9.0/lib/httpclient/cacert.pem":       trusting,
		"srv/deps/castore/priv/cacerts.pem":                                      trusting,
		"etc/database/cacert.pem":                                                unchanged,
		"srv/data/ca-certificates.crt":                                           unchanged,
	}
	root := t.TempDir()
	for name := range want {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(unchanged), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for range 2 {
		if err := trustPackages(root, []byte("ours\n"), t.Output()); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range want {
		if got, err := os.ReadFile(filepath.Join(root, name)); string(got) != text {
			t.Errorf("%s holds %q (%v), want %q", name, got, err, text)
		}
	}
}
