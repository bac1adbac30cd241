package vmm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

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

// What hostd notes about a VM, out of its VMM's reach.
const (
	notePlatform = "platform.json"
	noteClaim    = "claim.json"
)

// A VMM can write to its root and its console, so each is a small tmpfs. That
// also lets the jailer's devices and program work in a nodev or noexec data directory.
const (
	rootOptions    = "size=128m,nr_inodes=64,mode=711,huge=never"
	consoleOptions = "size=8m,nr_inodes=2,mode=700"
)

const (
	// DefaultFirstUID begins a range that neither accounts nor container managers use.
	DefaultFirstUID = 0x7000_0000
	// UIDs is the length of the range that VMMs' user and group IDs come from.
	UIDs = 1 << 20
)

// Jail is one VM's directory, laid out as Firecracker's jailer expects:
// VMM/ID/root is all that the VMM sees, and VMM/ID what hostd notes about it.
type Jail struct {
	// ID is the execution's, in the alphabet that the jailer allows.
	ID  string
	Dir string
	// UID is the user and group that the VMM is to run as. Only a start knows it, Version or Network.
	UID int
	// Version is the VMM's.
	Version string
	Network Network
}

// Root is the VMM's root directory.
func (j *Jail) Root() string { return filepath.Join(j.Dir, "root") }

func (j *Jail) path(name string) string { return filepath.Join(j.Root(), name) }

func (j *Jail) console() string { return filepath.Join(j.Dir, "console", "console.log") }

// make creates an empty jail, and chooses its user.
func (j *Jail) make(firstUID int) error {
	if err := mountMemory(j.Root(), rootOptions); err != nil {
		return err
	}
	// What is bound here later must reach a VMM that already has its own mount namespace.
	if err := unix.Mount("", j.Root(), "", unix.MS_SHARED, ""); err != nil {
		return fmt.Errorf("share the mount on %s: %w", j.Root(), err)
	}
	var root unix.Stat_t
	if err := unix.Stat(j.Root(), &root); err != nil {
		return err
	}
	// The kernel gives a tmpfs a number that nothing else on the machine has, for
	// as long as any process has it as a root. So no two VMMs share a user, even
	// under different hostd, and there is no list of users to keep or to repair.
	j.UID = firstUID + int(unix.Minor(root.Dev))
	return mountMemory(filepath.Dir(j.console()), consoleOptions)
}

func mountMemory(dir, options string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := unix.Mount("cairn", dir, "tmpfs", unix.MS_NOSUID, options); err != nil {
		return fmt.Errorf("mount a tmpfs on %s: %w", dir, err)
	}
	return nil
}

func (j *Jail) bind(source, name string) error {
	if err := os.WriteFile(j.path(name), nil, 0o600); err != nil {
		return err
	}
	if err := unix.Mount(source, j.path(name), "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mount %s in the VM's directory: %w", source, err)
	}
	return nil
}

// bindReadOnly goes by way of another name, because a change of flags does not reach
// other mount namespaces, and a new mount takes its flags with it.
func (j *Jail) bindReadOnly(source, name string) error {
	const flags = unix.MS_REMOUNT | unix.MS_BIND | unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	interim := j.path(name + ".interim")
	if err := j.bind(source, filepath.Base(interim)); err != nil {
		return err
	}
	if err := unix.Mount("", interim, "", flags, ""); err != nil {
		return os.NewSyscallError("mount "+source+" read-only", err)
	}
	if err := j.bind(interim, name); err != nil {
		return err
	}
	return errors.Join(os.NewSyscallError("unmount "+interim, unix.Unmount(interim, unix.MNT_DETACH)), os.Remove(interim))
}

// note replaces any earlier one whole. It need not outlast the host's power, as the VM will not.
func (j *Jail) note(name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	path := filepath.Join(j.Dir, name)
	if err := os.WriteFile(path+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (j *Jail) recall(name string, value any) error {
	text, err := os.ReadFile(filepath.Join(j.Dir, name))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

// unmount takes away the root with all that is in it, so nothing ever walks
// through what a VMM has written.
func (j *Jail) unmount() error {
	for _, dir := range []string{j.Root(), filepath.Dir(j.console())} {
		err := unix.Unmount(dir, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
		if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("unmount %s: %w", dir, err)
		}
	}
	return nil
}
