package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest/cacerts"
)

// javaBundle is the system's bundle as a key store, for a Java that is told to use it.
const javaBundle = "/etc/ssl/cairn.jks"

// isJavaStore knows a JDK's store by its place, in which a distribution's JDK has a link.
func isJavaStore(path string) bool {
	return strings.HasSuffix(path, "/lib/security/cacerts") || strings.HasSuffix(path, "/lib/security/jssecacerts")
}

// trustInJava only warns of a store that it cannot make sense of, which must not fail a build.
func trustInJava(path string, ca []byte, warnings io.Writer) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil // Java could not read it either
	}
	store, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	trusting, err := cacerts.Add(store, ca)
	if err != nil {
		fmt.Fprintf(warnings, "cairn-guest trust: add %s to %s with keytool, since %v\n", localCert, path, err)
		return nil
	}
	if bytes.Equal(trusting, store) {
		return nil
	}
	return os.WriteFile(path, trusting, 0o644)
}

// convertBundle leaves a store that is there, since only root could replace it.
func convertBundle(from, to string) error {
	if _, err := os.Stat(to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	bundle, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	store, err := cacerts.FromPEM(bundle)
	if err != nil {
		return err
	}
	return os.WriteFile(to, store, 0o644)
}
