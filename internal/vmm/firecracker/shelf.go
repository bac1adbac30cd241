package firecracker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/asset"
)

// Release is a static firecracker binary and its jailer.
type Release struct{ Version, Binary, Jailer string }

// Shelf is a directory with VERSION/firecracker and VERSION/jailer for each release that a host keeps.
type Shelf string

var versionName = regexp.MustCompile(`^\d+\.\d+\.\d+[\w.+-]{0,64}$`)

// CheckVersion fails for text that is not a version, and so cannot name a directory on a shelf.
func CheckVersion(version string) error {
	if !versionName.MatchString(version) {
		return fmt.Errorf("%.80q is not a version of Firecracker, such as 1.15.1", version)
	}
	return nil
}

func (s Shelf) release(version string) Release {
	dir := filepath.Join(string(s), version)
	return Release{version, filepath.Join(dir, "firecracker"), filepath.Join(dir, "jailer")}
}

// put replaces a copy that differs, which may be damaged or may lack a fix.
func (s Shelf) put(ctx context.Context, r Release) error {
	binary, binaryErr := os.ReadFile(r.Binary)
	jailer, jailerErr := os.ReadFile(r.Jailer)
	if err := errors.Join(CheckVersion(r.Version), binaryErr, jailerErr); err != nil {
		return err
	}
	kept := s.release(r.Version)
	good := func() bool { return holds(kept.Binary, binary) && holds(kept.Jailer, jailer) }
	err := asset.Ensure(ctx, filepath.Dir(kept.Binary), good, func(dest, _ string) error {
		return errors.Join(asset.WriteFile(filepath.Join(dest, "firecracker"), binary, 0o755), asset.WriteFile(filepath.Join(dest, "jailer"), jailer, 0o755))
	})
	if err != nil {
		return fmt.Errorf("keep Firecracker %s in %s: %w", r.Version, s, err)
	}
	return nil
}

func holds(path string, content []byte) bool {
	found, err := os.ReadFile(path)
	return err == nil && bytes.Equal(found, content)
}

// Versions lists the releases that have both of their programs.
func (s Shelf) Versions() (versions []string, _ error) {
	entries, err := os.ReadDir(string(s))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		r := s.release(entry.Name())
		_, binaryErr := os.Stat(r.Binary)
		_, jailerErr := os.Stat(r.Jailer)
		if errors.Join(CheckVersion(r.Version), binaryErr, jailerErr) == nil {
			versions = append(versions, r.Version)
		}
	}
	return versions, err
}

// Remove deletes a release. A VM that runs it has a copy in its jail.
func (s Shelf) Remove(version string) error {
	if err := CheckVersion(version); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(string(s), version))
}
