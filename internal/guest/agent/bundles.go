package agent

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// packageBundle matches the CA bundles that packages carry and name outright,
// so that neither the system's bundle nor a variable reaches them: certifi's,
// those of Stripe's libraries for Python, Ruby and PHP, Ruby's httpclient's and Elixir's castore's.
var packageBundle = regexp.MustCompile(`/(certifi|httpclient)/cacert\.pem$|/castore[^/]*/priv/cacerts\.pem$|/stripe[^/]*(/lib)?/data/ca-certificates\.crt$`)

// TrustPackages adds the gateway's CA to the bundles of installed packages, and to each JDK's key store.
func TrustPackages() error {
	ca, err := os.ReadFile(localCert)
	if err != nil {
		return err
	}
	return errors.Join(trustPackages("/", ca, os.Stderr), convertBundle(systemBundle, javaBundle))
}

func trustPackages(root string, ca []byte, warnings io.Writer) (failures error) {
	// These are large, and hold no such package.
	barren := []string{"/proc", "/sys", "/dev", "/run", "/lib/modules", "/usr/lib/modules", "/usr/include", "/usr/share/doc", "node_modules", ".git", "__pycache__"}
	// A directory that this user cannot read holds nothing that it could load.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, unreadable error) error {
		switch {
		case unreadable != nil, entry.IsDir() && (slices.Contains(barren, path) || slices.Contains(barren, entry.Name())):
			return fs.SkipDir
		case isJavaStore(path):
			failures = errors.Join(failures, trustInJava(path, ca, warnings))
		case entry.Type().IsRegular() && slices.Contains([]string{".pem", ".crt"}, filepath.Ext(path)) && packageBundle.MatchString(path):
			failures = errors.Join(failures, addCert(path, ca))
		}
		return nil
	})
	return failures
}
