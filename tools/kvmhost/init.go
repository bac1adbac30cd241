package main

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// runInit is the emulated machine's first process. It does not return.
func runInit() {
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, "init:", err)
		_ = unix.IoctlSetInt(2, unix.TCSBRK, 1)        // let the console drain
		_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART) // which ends QEMU
	}
	// Exiting would panic the kernel, perhaps before the last event has left.
	for {
		time.Sleep(time.Hour)
	}
}

func serve() error {
	if err := prepareSystem(); err != nil {
		return err
	}
	port, err := openPort()
	if err != nil {
		return err
	}
	events := &sender{encoder: gob.NewEncoder(port)}
	if err := events.send(event{}); err != nil {
		return err
	}
	var j job
	if err := gob.NewDecoder(port).Decode(&j); err != nil {
		return fmt.Errorf("receive the command: %w", err)
	}
	go func() { _, _ = io.Copy(io.Discard, port) }() // only nudges follow
	now := unix.NsecToTimespec(j.Now.UnixNano())
	if err := unix.ClockSettime(unix.CLOCK_REALTIME, &now); err != nil {
		return fmt.Errorf("set the clock: %w", err)
	}
	stderr := stream{to: events, stderr: true}
	code, err := j.run(stream{to: events}, stderr)
	if err != nil {
		fmt.Fprintln(stderr, "kvmhost:", err)
		code = exitOwnFailure
	}
	return events.send(event{Exited: true, Code: code})
}

// openPort waits for the serial port, which QEMU adds after the driver starts.
func openPort() (*os.File, error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if found, _ := filepath.Glob("/dev/vport*"); len(found) > 0 {
			return os.OpenFile(found[0], os.O_RDWR, 0)
		}
	}
	return nil, errors.New("no virtio serial port appeared")
}

// run returns the job's exit code, as a shell would give it, once all of its
// output is written.
func (j job) run(stdout, stderr io.Writer) (int, error) {
	if err := os.Chdir(j.Dir); err != nil {
		return 0, err
	}
	for _, variable := range j.Env {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return 0, err
		}
	}
	cmd := exec.Command(j.Args[0], j.Args[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	outPipe, outErr := cmd.StdoutPipe()
	errPipe, errErr := cmd.StderrPipe()
	if err := errors.Join(outErr, errErr); err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	var copies sync.WaitGroup
	// A copy fails only when the port is gone, and then there is nobody to tell.
	copies.Go(func() { _, _ = io.Copy(stdout, outPipe) })
	copies.Go(func() { _, _ = io.Copy(stderr, errPipe) })
	status, err := reapUntil(cmd.Process.Pid)
	if err != nil {
		return 0, err
	}
	// Whatever the command left running in this machine may hold the pipes open.
	_ = unix.Kill(-1, unix.SIGKILL)
	copies.Wait()
	if status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return status.ExitStatus(), nil
}

// reapUntil collects orphans, as an init must, until the process pid ends.
func reapUntil(pid int) (status unix.WaitStatus, err error) {
	for {
		got, err := unix.Wait4(-1, &status, 0, nil)
		if got == pid || (err != nil && !errors.Is(err, unix.EINTR)) {
			return status, err
		}
	}
}
