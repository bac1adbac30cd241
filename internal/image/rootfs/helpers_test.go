package rootfs_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/imagetest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image/rootfs"
)

const diskBytes = 64 << 20

var (
	file    = imagetest.File
	dir     = imagetest.Dir
	special = imagetest.Special
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func pipe(t *testing.T, input []byte, program string, args ...string) []byte {
	t.Helper()
	var complaint bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr, cmd.Env = bytes.NewReader(input), &complaint, append(os.Environ(), "TZ=UTC")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &complaint)
	}
	return out
}

// options fails the test if anything is left in the staging directory.
func options(t *testing.T) rootfs.Options {
	t.Helper()
	o := rootfs.Options{Staging: filepath.Join(t.TempDir(), "staging, here"), DiskBytes: diskBytes}
	t.Cleanup(func() {
		if left, _ := os.ReadDir(o.Staging); len(left) > 0 {
			t.Errorf("left in staging: %v", left)
		}
	})
	return o
}

func unpack(t *testing.T, archive []byte) (*rootfs.Tree, error) {
	t.Helper()
	tree, err := rootfs.FromArchive(t.Context(), bytes.NewReader(archive), int64(len(archive)), options(t))
	if err == nil {
		t.Cleanup(func() { check(t, tree.Remove()) })
	}
	return tree, err
}

func refused(t *testing.T, archive []byte, parts ...string) {
	t.Helper()
	_, err := unpack(t, archive)
	wantError(t, err, parts...)
}

// disk is an ext4 filesystem, read with debugfs.
type disk struct {
	*testing.T
	path string
}

func blankDisk(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "disk")
	check(t, os.WriteFile(path, nil, 0o600))
	check(t, os.Truncate(path, diskBytes))
	return path
}

func format(t *testing.T, tree *rootfs.Tree) disk {
	t.Helper()
	d := disk{t, blankDisk(t)}
	check(t, tree.Format(t.Context()))
	check(t, tree.CopyTo(t.Context(), d.path))
	pipe(t, nil, "e2fsck", "-f", "-n", d.path)
	return d
}

func diskFrom(t *testing.T, archive []byte) disk {
	t.Helper()
	tree, err := unpack(t, archive)
	check(t, err)
	return format(t, tree)
}

func (d disk) ask(request, path string) string {
	return string(pipe(d.T, nil, "debugfs", "-R", request+` "`+path+`"`, d.path))
}

// want checks what debugfs says of a path against regular expressions.
func (d disk) want(path string, patterns ...string) {
	d.Helper()
	got := d.ask("stat", path)
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(got) {
			d.Errorf("%s does not match %s:\n%s", path, pattern, got)
		}
	}
}

// paths lists everything under dir, in order.
func (d disk) paths(dir string) (paths []string) {
	for line := range strings.Lines(d.ask("ls -p", dir+"/")) {
		fields := strings.Split(line, "/") // /inode/mode/uid/gid/name/size/
		if len(fields) < 7 || fields[1] == "0" || strings.Trim(fields[5], ".") == "" || fields[5] == "lost+found" {
			continue
		}
		paths = append(paths, dir+"/"+fields[5])
		if strings.HasPrefix(fields[2], "04") {
			paths = append(paths, d.paths(dir+"/"+fields[5])...)
		}
	}
	return paths
}

var unstable = regexp.MustCompile(`(?m)^( ?(c|cr|a)time|Inode checksum).*\n`)

// describe returns every path with its inode and its content.
func (d disk) describe() string {
	var script strings.Builder
	for _, path := range d.paths("") {
		script.WriteString(`stat "` + path + "\"\n" + `cat "` + path + "\"\n")
	}
	var kept strings.Builder
	for _, answer := range strings.Split(string(pipe(d.T, []byte(script.String()), "debugfs", "-f", "-", d.path)), "debugfs: ") {
		// A directory's own bytes hold a checksum that is seeded by the disk's UUID.
		if !strings.HasPrefix(answer, "cat") || !strings.Contains(answer, "\x00") {
			kept.WriteString(unstable.ReplaceAllString(answer, ""))
		}
	}
	return kept.String()
}
