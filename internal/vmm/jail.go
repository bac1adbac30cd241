package vmm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"
)

// The files in a jail's root. A VMM knows them by these relative names, which
// snapshots hold, so they are the same for every VM and never change.
const (
	FileMemory    = "memory"
	FileChanges   = "changes"
	FileDisk      = "disk"
	FileState     = "state"
	FileKernel    = "kernel"
	FileInitramfs = "initramfs"
	FileSocket    = "api.sock"
)

var mountedFiles = []string{FileMemory, FileChanges, FileDisk, FileKernel}

// Jail is one VM's directory, laid out as Firecracker's jailer expects:
// VMM/ID/root holds all that the VMM opens, and VMM/ID what hostd notes about it.
type Jail struct {
	// ID is the execution's, in the alphabet that the jailer allows.
	ID  string
	Dir string
}

// Root is the VMM's working directory.
func (j *Jail) Root() string { return filepath.Join(j.Dir, "root") }

// Path locates one of the jail's files.
func (j *Jail) Path(name string) string { return filepath.Join(j.Root(), name) }

// Socket calls use with a path to FileSocket that is short enough to dial,
// however deep the jail lies.
func (j *Jail) Socket(use func(path string) error) error {
	root, err := os.Open(j.Root())
	if err != nil {
		return err
	}
	defer root.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", root.Fd(), FileSocket))
}

func (j *Jail) console() string { return filepath.Join(j.Dir, "console.log") }

func (j *Jail) notePlatform(platform Platform) error {
	text, err := json.Marshal(platform)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(j.Dir, "platform.json"), text, 0o600)
}

func (j *Jail) platform() (platform Platform, err error) {
	text, err := os.ReadFile(filepath.Join(j.Dir, "platform.json"))
	if err == nil {
		err = json.Unmarshal(text, &platform)
	}
	return platform, err
}

func (j *Jail) bind(source, name string) error {
	if err := os.WriteFile(j.Path(name), nil, 0o600); err != nil {
		return err
	}
	if err := unix.Mount(source, j.Path(name), "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mount %s in the VM's directory: %w", source, err)
	}
	return nil
}

// sync hands the pager all that the kernel has cached of a file's writes.
func (j *Jail) sync(name string) error {
	file, err := os.OpenFile(j.Path(name), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (j *Jail) remove() error {
	for _, name := range mountedFiles {
		err := unix.Unmount(j.Path(name), unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
		if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("unmount %s: %w", j.Path(name), err)
		}
	}
	return os.RemoveAll(j.Dir)
}

// stackTrace is the part of a kernel's panic that would push out its cause.
var stackTrace = regexp.MustCompile(`(?sU)\[[ 0-9.]+\] Call Trace:.*</TASK>`)

// lastLines returns the end of the console, where the VMM also reports its own errors.
func (j *Jail) lastLines() string {
	const window = 32 << 10
	file, err := os.Open(j.console())
	if err != nil {
		return ""
	}
	defer file.Close()
	_, _ = file.Seek(-window, io.SeekEnd) // a shorter file is read from its start
	text, _ := io.ReadAll(io.LimitReader(file, window))
	return LastLines(stackTrace.ReplaceAll(text, nil))
}

// LastLines returns the end of a guest's output, indented and safe to print.
func LastLines(output []byte) string {
	const count = 25
	printable := strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && !unicode.IsPrint(r) {
			return -1
		}
		return r
	}, string(output))
	lines := strings.FieldsFunc(printable, func(r rune) bool { return r == '\n' })
	if len(lines) == 0 {
		return ""
	}
	return "  " + strings.Join(lines[max(0, len(lines)-count):], "\n  ")
}
