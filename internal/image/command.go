package image

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// output runs cmd and returns what it printed. An error quotes the command's own.
func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	cmd.Env = append(cmd.Environ(), "LC_ALL=C")
	out, err := cmd.Output()
	if err == nil {
		return out, nil
	}
	err = fmt.Errorf("%s: %w", filepath.Base(cmd.Path), err)
	if said := strings.Join(strings.Fields(stderr.String()), " "); said != "" {
		err = fmt.Errorf("%w: %s", err, said)
	}
	return nil, err
}

// FindMke2fs returns the program that formats disks.
func FindMke2fs() (string, error) {
	// Debian leaves the sbin directories off an ordinary user's PATH.
	for _, name := range []string{"mke2fs", "/usr/sbin/mke2fs", "/sbin/mke2fs"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("mke2fs is missing: install the package e2fsprogs")
}
