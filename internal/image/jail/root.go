package jail

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A plan tells the new process how to build its jail.
type plan struct {
	Root        string
	Binds       []bind
	LibraryDirs []string
}

// A bind shows the host's From at To in the jail.
type bind struct {
	From, To string
	Flags    uintptr
}

const (
	dataFlags    = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	programFlags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_RDONLY
	deviceFlags  = unix.MS_NOSUID | unix.MS_NOEXEC | unix.MS_RDONLY
)

// libraryPattern finds a path in a line that ldd prints.
var libraryPattern = regexp.MustCompile(`(?m)(?:^\s*|=> )(/.*) \(0x`)

func newPlan(ctx context.Context, view View) (p plan, err error) {
	if p.Root, err = filepath.Abs(view.Root); err != nil {
		return plan{}, err
	}
	p.Binds = []bind{{os.DevNull, os.DevNull, deviceFlags}, {"/dev/urandom", "/dev/urandom", deviceFlags}}
	for to, from := range view.Writable {
		if from, err = filepath.Abs(from); err != nil {
			return plan{}, err
		}
		p.Binds = append(p.Binds, bind{from, to, dataFlags})
	}
	for _, program := range view.Programs {
		p.Binds = append(p.Binds, bind{program, "/bin/" + filepath.Base(program), programFlags})
		listing, err := exec.CommandContext(ctx, "ldd", program).Output()
		// It exits with an error for a static program, which needs no library.
		if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
			return plan{}, fmt.Errorf("list the libraries of %s: %w", program, err)
		}
		for _, match := range libraryPattern.FindAllStringSubmatch(string(listing), -1) {
			if library := (bind{match[1], filepath.Clean(match[1]), programFlags}); !slices.Contains(p.Binds, library) {
				p.Binds, p.LibraryDirs = append(p.Binds, library), append(p.LibraryDirs, filepath.Dir(library.To))
			}
		}
	}
	return p, nil
}

func (p plan) enter() error {
	for _, step := range []func() error{limitMemory, p.buildRoot, p.changeRoot, limitSystemCalls} {
		if err := step(); err != nil {
			return err
		}
	}
	return errors.Join(os.Setenv("PATH", "/bin"), os.Setenv("LD_LIBRARY_PATH", strings.Join(p.LibraryDirs, ":")))
}

func (p plan) buildRoot() error {
	// Under systemd mounts are shared, and these would appear on the host.
	if err := mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE); err != nil {
		return err
	}
	if err := mount("cairn", p.Root, "tmpfs", dataFlags); err != nil {
		return err
	}
	for _, b := range p.Binds {
		if err := b.mount(filepath.Join(p.Root, b.To)); err != nil {
			return err
		}
	}
	return mount("", p.Root, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|dataFlags)
}

func (b bind) mount(target string) error {
	info, err := os.Stat(b.From)
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = os.MkdirAll(target, 0o755)
	} else {
		err = errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, nil, 0o600))
	}
	if err != nil {
		return err
	}
	if err := mount(b.From, target, "", unix.MS_BIND); err != nil {
		return err
	}
	return mount("", target, "", unix.MS_REMOUNT|unix.MS_BIND|b.Flags)
}

func mount(source, target, kind string, flags uintptr) error {
	return os.NewSyscallError("mount "+target, unix.Mount(source, target, kind, flags, ""))
}

// changeRoot does without pivot_root, which Docker denies to a container that is not privileged.
// Leaving a chroot takes a second one, or a mount, and the system call filter allows neither.
func (p plan) changeRoot() error {
	if err := unix.Chroot(p.Root); err != nil {
		return os.NewSyscallError("chroot", err)
	}
	return os.Chdir("/")
}
