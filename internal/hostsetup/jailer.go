package hostsetup

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

// FindJailer returns the absolute path of Firecracker's jailer: the one named,
// or else the one beside Firecracker.
func (t Tools) FindJailer() (string, error) {
	if t.Jailer != "" {
		if path, ok := findProgram(t.Jailer, absolute(t.Jailer)); ok {
			return path, nil
		}
		return "", fmt.Errorf("there is no jailer program at %s: correct --jailer or CAIRN_JAILER", t.Jailer)
	}
	firecracker, err := t.FindFirecracker()
	if err != nil {
		return "", err
	}
	target, _ := filepath.EvalSymlinks(firecracker) // it was found just now
	for _, path := range []string{firecracker, target} {
		// A release names its programs firecracker-VERSION-ARCH and jailer-VERSION-ARCH.
		dir, name := filepath.Split(path)
		suffix, _ := strings.CutPrefix(name, "firecracker")
		if jailer, ok := findProgram(dir+"jailer"+suffix, dir+"jailer"); ok {
			return jailer, nil
		}
	}
	return "", fmt.Errorf("there is no jailer beside %s: put the one from the same release there, or name it with --jailer", firecracker)
}

// FindJailed returns Firecracker and its jailer, having checked that the one can run under the other.
func (t Tools) FindJailed(ctx context.Context) (firecracker, jailer string, err error) {
	if firecracker, err = t.FindFirecracker(); err != nil {
		return "", "", err
	}
	if image.CheckStatic(firecracker) != nil {
		return "", "", fmt.Errorf("%s is not a static program, and its jail has no libraries: use a release of Firecracker, or a musl build", firecracker)
	}
	if jailer, err = t.FindJailer(); err != nil {
		return "", "", err
	}
	version, err := versionOf(ctx, t.FindJailer)
	if err == nil && !strings.HasPrefix(version, "Jailer v") {
		err = fmt.Errorf("%s is not Firecracker's jailer: correct --jailer or CAIRN_JAILER", jailer)
	}
	return firecracker, jailer, err
}

// FindKept is FindJailed for a value of --keep-firecracker: a binary with its jailer beside it, or their directory.
func FindKept(ctx context.Context, path string) (firecracker, jailer string, err error) {
	found, ok := findProgram(absolute(path), filepath.Join(absolute(path), "firecracker"))
	if !ok {
		return "", "", fmt.Errorf("there is no Firecracker program at %s: correct --keep-firecracker", path)
	}
	t := Tools{Firecracker: found}
	if _, err := t.FindJailer(); err != nil {
		return "", "", fmt.Errorf("there is no jailer beside %s, which --keep-firecracker names: put the one from the same release there", found)
	}
	return t.FindJailed(ctx)
}
