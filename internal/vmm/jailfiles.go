package vmm

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// maxState is far more than the device state of the largest VM.
const maxState = 16 << 20

// open is the only way into a jail whose guest has started. hostd is root, and a
// guest that has taken over its VMM may have put a link or a pipe under any name.
func (j *Jail) open(name string, flags int, kind fs.FileMode) (*os.File, error) {
	fd, err := unix.Open(j.path(name), flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: j.path(name), Err: err}
	}
	// Go would poll a descriptor that does not block, and so call on the pager.
	if flags&unix.O_PATH == 0 {
		err = unix.SetNonblock(fd, false)
	}
	file := os.NewFile(uintptr(fd), j.path(name))
	info, statErr := file.Stat()
	err = errors.Join(err, statErr)
	if err == nil && info.Mode().Type() != kind {
		err = fmt.Errorf("the VMM has replaced %s with another kind of file", j.path(name))
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Open opens one of the jail's regular files for reading.
func (j *Jail) Open(name string) (*os.File, error) { return j.open(name, os.O_RDONLY, 0) }

// Create makes or empties one of the jail's regular files.
func (j *Jail) Create(name string) (*os.File, error) {
	return j.open(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0)
}

// Socket calls use with a path to FileSocket that is short enough to dial,
// however deep the jail lies.
func (j *Jail) Socket(use func(path string) error) error {
	socket, err := j.open(FileSocket, unix.O_PATH, fs.ModeSocket)
	if err != nil {
		return err
	}
	defer socket.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d", socket.Fd()))
}

// give makes a file that belongs to the VMM's user.
func (j *Jail) give(name string, fill func(io.Writer) error) error {
	file, err := j.Create(name)
	if err != nil {
		return err
	}
	if err := file.Chown(j.UID, j.UID); err != nil {
		file.Close()
		return j.noSuchUser(err)
	}
	return errors.Join(fill(file), file.Close())
}

func (j *Jail) noSuchUser(err error) error {
	return fmt.Errorf("%w: this host has no user ID %d, so pass hostd a --first-vm-uid that it has", err, j.UID)
}

func (j *Jail) readState() ([]byte, error) {
	file, err := j.Open(FileState)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	state, err := io.ReadAll(io.LimitReader(file, maxState+1))
	if len(state) > maxState {
		return nil, fmt.Errorf("the VMM wrote more than %d MiB of device state", maxState>>20)
	}
	return state, err
}

// sync hands the pager all that the kernel has cached of a file's writes.
func (j *Jail) sync(name string) error {
	file, err := j.open(name, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
