package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest/cacerts"
)

// javaBundle is the system's bundle as a key store, for a Java that is told to use it.
const javaBundle = "/etc/ssl/cairn.jks"

// maxStoreMiB is about a hundred times the size of a JDK's own.
const maxStoreMiB = 16

// isJavaStore knows a JDK's store by its place, in which a distribution's JDK has a link.
func isJavaStore(path string) bool {
	return strings.HasSuffix(path, "/lib/security/cacerts") || strings.HasSuffix(path, "/lib/security/jssecacerts")
}

// trustInJava only warns of a store that it cannot make sense of, which must not fail a build.
func trustInJava(path string, ca []byte, warnings io.Writer) error {
	warn := func(cause error) {
		fmt.Fprintf(warnings, "cairn-guest trust: add %s to %s with keytool, since %v\n", localCert, path, cause)
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil // Java could not read it either
	}
	if info.Size() > maxStoreMiB<<20 {
		warn(fmt.Errorf("it is over %d MiB", maxStoreMiB))
		return nil
	}
	store, err := os.ReadFile(path)
	if err != nil {
		warn(err)
		return nil
	}
	trusting, err := cacerts.Add(store, ca)
	if err != nil {
		warn(err)
		return nil
	}
	if bytes.Equal(trusting, store) {
		return nil
	}
	if err := replaceStore(path, info, trusting); err != nil {
		return fmt.Errorf("add the gateway's CA to %s: %w", path, err)
	}
	return nil
}

// replaceStore leaves the old store whole if the disk fills or the command is killed.
func replaceStore(path string, old fs.FileInfo, store []byte) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	if err := renameio.WriteFile(path, store, old.Mode(), renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	owner := old.Sys().(*syscall.Stat_t)
	_ = os.Chown(path, int(owner.Uid), int(owner.Gid)) // only root can give a file away
	// Bazel refuses to start if a file of its JDK has a new time.
	return os.Chtimes(path, time.Time{}, old.ModTime())
}

// convertBundle keeps a store up with a bundle, to which a later step of setup may bring the roots.
func convertBundle(from, to string) error {
	bundle, err := os.ReadFile(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	store, err := cacerts.FromPEM(bundle)
	if err != nil {
		return err
	}
	if old, _ := os.ReadFile(to); bytes.Equal(old, store) {
		return nil
	}
	err = renameio.WriteFile(to, store, 0o644, renameio.WithTempDir(filepath.Dir(to)))
	if errors.Is(err, fs.ErrPermission) {
		return nil // other users run the command for their own packages
	}
	return err
}
