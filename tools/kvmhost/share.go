package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// shareTag is the name under which the emulated machine mounts our files.
const shareTag = "host"

// shareRoot serves this machine's files, read-only, on the socket that it returns.
func shareRoot(log io.Writer) (socket *os.File, stop func(), err error) {
	virtiofsd, err := findVirtiofsd()
	if err != nil {
		return nil, nil, err
	}
	listener, socket, err := connectedListener()
	if err != nil {
		return nil, nil, err
	}
	defer listener.Close()
	// Both the daemon that came with QEMU and its successor take these options.
	cmd := exec.Command(virtiofsd, "--fd=3", "-o", "source=/,cache=always,sandbox=chroot")
	// Later versions present each mount separately, which an overlay cannot cross.
	const flatten = "--no-announce-submounts"
	if help, _ := exec.Command(virtiofsd, "--help").Output(); bytes.Contains(help, []byte(flatten)) {
		cmd.Args = append(cmd.Args, flatten)
	}
	cmd.ExtraFiles = []*os.File{listener}
	cmd.Stdout, cmd.Stderr = log, log
	if stop, err = start(cmd, makeEverythingReadOnly); err != nil {
		socket.Close()
		return nil, nil, fmt.Errorf("start virtiofsd: %w", err)
	}
	return socket, stop, nil
}

func findVirtiofsd() (string, error) {
	for _, name := range []string{"virtiofsd", "/usr/libexec/virtiofsd", "/usr/lib/qemu/virtiofsd"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("virtiofsd is missing: install the package virtiofsd")
}

// makeEverythingReadOnly gives this thread mounts of its own, none writable.
// Our kernel then refuses writes, whatever the emulated machine asks for.
func makeEverythingReadOnly() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("make a mount namespace: %w", err)
	}
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY, Propagation: unix.MS_PRIVATE}
	if err := unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &attr); err != nil {
		return fmt.Errorf("make its mounts read-only, which needs Linux 5.12: %w", err)
	}
	return nil
}

// connectedListener returns a listening socket and the one connection that it
// will ever get, since its name is already gone.
func connectedListener() (listener, connection *os.File, err error) {
	dir, err := os.MkdirTemp("/run", "kvmhost")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)
	address := &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, "share")}
	l, err := net.ListenUnix("unix", address)
	if err != nil {
		return nil, nil, err
	}
	defer l.Close()
	c, err := net.DialUnix("unix", nil, address)
	if err != nil {
		return nil, nil, err
	}
	defer c.Close()
	if listener, err = l.File(); err != nil {
		return nil, nil, err
	}
	if connection, err = c.File(); err != nil {
		listener.Close()
		return nil, nil, err
	}
	return listener, connection, nil
}
