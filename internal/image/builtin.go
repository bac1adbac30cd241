package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// entry is a directory, file or symbolic link of the builtin system.
type entry struct {
	path    string
	mode    fs.FileMode
	content string // a file's bytes, or a link's target
}

const (
	dirMode    = fs.ModeDir | 0o755
	sharedMode = fs.ModeDir | fs.ModeSticky | 0o777
)

// skeleton is the builtin system without BusyBox, parents first. Every applet
// is in /bin and the other program directories lead there, so that a script
// finds one wherever it expects to.
var skeleton = []entry{
	{".", dirMode, ""},
	{"bin", dirMode, ""},
	{"dev", dirMode, ""},
	{"etc", dirMode, ""},
	{"etc/group", 0o644, "root:x:0:\ntty:x:5:\nnogroup:x:65534:\n"},
	{"etc/os-release", 0o644, "ID=cairn\nNAME=\"Cairn builtin\"\n"},
	{"etc/passwd", 0o644, "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n"},
	{"home", dirMode, ""},
	{"mnt", dirMode, ""},
	{"opt", dirMode, ""},
	{"proc", dirMode, ""},
	{"root", fs.ModeDir | 0o700, ""},
	{"run", dirMode, ""},
	{"sbin", fs.ModeSymlink, "bin"},
	{"srv", dirMode, ""},
	{"sys", dirMode, ""},
	{"tmp", sharedMode, ""},
	{"usr", dirMode, ""},
	{"usr/bin", fs.ModeSymlink, "../bin"},
	{"usr/local", dirMode, ""},
	{"usr/local/bin", dirMode, ""},
	{"usr/sbin", fs.ModeSymlink, "../bin"},
	{"var", dirMode, ""},
	{"var/lib", dirMode, ""},
	{"var/log", dirMode, ""},
	{"var/run", fs.ModeSymlink, "../run"},
	{"var/tmp", sharedMode, ""},
}

// FindBusyBox returns the first statically linked BusyBox on the PATH.
func FindBusyBox() (string, error) {
	why := errors.New("none is on the PATH")
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		path, err := exec.LookPath(filepath.Join(dir, "busybox"))
		if err != nil {
			continue
		}
		why = CheckStatic(path)
		if why == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("the builtin image needs a static BusyBox, and %w: install the package busybox-static", why)
}

// FormatBuiltin makes disk an ext4 filesystem holding the builtin system. The
// file must exist, have its final size and hold only zeros. Little of it is
// written, and a guest keeps it so by mounting with noinit_itable. The files
// belong to the caller, which should be root.
func FormatBuiltin(ctx context.Context, disk string) error {
	entries, err := builtinEntries(ctx)
	if err != nil {
		return err
	}
	// The root is one level down, so that other users cannot reach its /tmp.
	private, err := os.MkdirTemp("", "cairn-builtin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(private)
	root := filepath.Join(private, "root")
	var size int64
	for _, e := range entries {
		if err := e.create(root); err != nil {
			return fmt.Errorf("assemble the builtin image: %w", err)
		}
		size += int64(len(e.content))
	}
	return Contents{Root: root, Bytes: size, Files: int64(len(entries))}.Format(ctx, disk)
}

// BuiltinDigest returns "sha256:…" of what FormatBuiltin would put on a disk.
func BuiltinDigest() (string, error) {
	entries, err := builtinEntries(context.Background())
	if err != nil {
		return "", err
	}
	h := sha256.New()
	for _, e := range entries {
		fmt.Fprintf(h, "%q %o %d\n%s", e.path, uint32(e.mode), len(e.content), e.content)
	}
	return fmt.Sprintf("sha256:%x", h.Sum(nil)), nil
}

func builtinEntries(ctx context.Context) ([]entry, error) {
	busybox, err := FindBusyBox()
	if err != nil {
		return nil, err
	}
	program, err := os.ReadFile(busybox)
	if err != nil {
		return nil, err
	}
	applets, err := output(exec.CommandContext(ctx, busybox, "--list"))
	if err != nil {
		return nil, fmt.Errorf("list the applets of %s: %w", busybox, err)
	}
	entries := append([]entry{}, skeleton...)
	entries = append(entries, entry{"bin/busybox", 0o755, string(program)})
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			entries = append(entries, entry{"bin/" + applet, fs.ModeSymlink, "busybox"})
		}
	}
	return entries, nil
}

func (e entry) create(root string) error {
	path := filepath.Join(root, e.path)
	var err error
	switch e.mode.Type() {
	case fs.ModeSymlink:
		return os.Symlink(e.content, path)
	case fs.ModeDir:
		err = os.Mkdir(path, 0o700)
	default:
		err = os.WriteFile(path, []byte(e.content), 0o600)
	}
	if err != nil {
		return err
	}
	return os.Chmod(path, e.mode) // not at creation, where the umask would apply
}
