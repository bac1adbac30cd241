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
func FindMke2fs() (string, error) { return findSystemProgram("mke2fs", "e2fsprogs") }

// FindDepmod returns the program that indexes kernel modules.
func FindDepmod() (string, error) { return findSystemProgram("depmod", "kmod") }

func findSystemProgram(name, pkg string) (string, error) {
	// Debian leaves the sbin directories off an ordinary user's PATH.
	for _, dir := range []string{"", "/usr/sbin/", "/sbin/"} {
		if path, err := exec.LookPath(dir + name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is missing: install the package %s", name, pkg)
}
