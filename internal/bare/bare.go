// Package bare is the baseline for restores and captures: a VMM driven directly,
// with its guest's memory in a plain file.
//
// The guest has Cairn's kernel, kernel arguments and virtual hardware. Its only
// process is the application. Cairn's code helps to build its initramfs and
// names its addresses, and has no part in anything that is timed. There is no
// jail, no dirty tracking and no handshake, and the network is made before the
// clock starts.
package bare

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/baseline"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

// The files in a Snapshot's directory.
const (
	fileMemory    = "memory"
	fileState     = "state"
	fileDisk      = "disk"
	fileInitramfs = "initramfs"
	// fileDump takes all of memory, and is discarded.
	fileDump = "dump"
)

// Guest says what to boot.
type Guest struct {
	// VMM is "qemu" or "firecracker", and Binary its program.
	VMM, Binary string
	Kernel      image.Kernel
	MemoryMiB   int
	// Init is a static program that serves as package app does, and Args its arguments.
	Init, Args string
}

// monitor drives one VMM process.
type monitor interface {
	boot(vm *VM) error
	// save leaves fileMemory and fileState.
	save() error
	restore(vm *VM) error
	// dump pauses, writes all of memory to fileDump, and resumes.
	dump() error
	close()
}

// Snapshot is a guest at rest.
type Snapshot struct {
	Guest
	dir string
}

// VM is one run of a Snapshot's guest.
type VM struct {
	*Snapshot
	ctx     context.Context
	net     *namespace
	monitor monitor
	cmd     *exec.Cmd
}

// Take boots a guest, waits until it is ready, and saves it in dir.
func Take(ctx context.Context, guest Guest, dir string) (*Snapshot, error) {
	s := &Snapshot{Guest: guest, dir: dir}
	if err := s.makeFiles(); err != nil {
		return nil, err
	}
	vm, err := s.Prepare(ctx)
	if err != nil {
		return nil, err
	}
	defer vm.Close()
	if err := vm.monitor.boot(vm); err != nil {
		return nil, vm.explain(err)
	}
	for deadline := time.Now().Add(20 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if _, err := vm.Get(baseline.RecordPath); err == nil {
			return s, vm.explain(vm.monitor.save())
		} else if ctx.Err() != nil || vm.exited() || time.Now().After(deadline) {
			return nil, vm.explain(err)
		}
	}
}

func (s *Snapshot) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Snapshot) makeFiles() error {
	initramfs, err := os.Create(s.path(fileInitramfs))
	if err != nil {
		return err
	}
	modules := []string{"virtio_mmio", "virtio_blk", "virtio_net"}
	return errors.Join(
		image.InitramfsWith(initramfs, s.Kernel, s.Init, modules), initramfs.Close(),
		os.WriteFile(s.path(fileDisk), make([]byte, 1<<20), 0o600))
}

// Prepare makes a VM's network, and starts nothing. A Snapshot has one VM at a time.
func (s *Snapshot) Prepare(ctx context.Context) (*VM, error) {
	ns, err := newNamespace()
	vm := &VM{Snapshot: s, ctx: ctx, net: ns, monitor: &qemu{}}
	if s.VMM == hostsetup.Firecracker {
		vm.monitor = &firecracker{}
	}
	return vm, err
}

// FirstResponse starts the VMM, and returns how long the guest took to give the record of this seed.
func (vm *VM) FirstResponse(seed uint64) (time.Duration, error) {
	began := time.Now()
	if err := vm.monitor.restore(vm); err != nil {
		return 0, vm.explain(err)
	}
	record, err := vm.Get(baseline.RecordPath)
	took := time.Since(began)
	if err != nil {
		return 0, vm.explain(err)
	}
	return took, baseline.CheckRecord(record, seed)
}

// Dump pauses the guest, writes out all of its memory, resumes it, and returns how long that took.
func (vm *VM) Dump() (time.Duration, error) {
	defer os.Remove(vm.path(fileDump))
	began := time.Now()
	err := vm.monitor.dump()
	return time.Since(began), vm.explain(err)
}

// Get returns the application's answer, from a new connection.
func (vm *VM) Get(target string) ([]byte, error) {
	var conn net.Conn
	err := vm.net.enter(func() (err error) {
		conn, err = (&net.Dialer{Timeout: time.Minute}).DialContext(vm.ctx, "tcp4", netip.AddrPortFrom(network.GuestIP, baseline.Port).String())
		return err
	})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: guest\r\n\r\n", target); err != nil {
		return nil, err
	}
	defer context.AfterFunc(vm.ctx, func() { conn.Close() })()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

// PID is that of the VMM, which must have started.
func (vm *VM) PID() int { return vm.cmd.Process.Pid }

// Close ends the VMM. It can be repeated.
func (vm *VM) Close() {
	if vm.net == nil {
		return
	}
	if vm.cmd != nil {
		_, _ = vm.cmd.Process.Kill(), vm.cmd.Wait() // it may have exited
	}
	vm.monitor.close()
	vm.net.close()
	vm.net = nil
}

func (vm *VM) start(argv []string, files ...*os.File) error {
	console, err := os.Create(vm.path("console"))
	if err != nil {
		return err
	}
	defer console.Close()
	cmd := exec.CommandContext(vm.ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = vm.dir, console, console, files
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := vm.net.enter(cmd.Start); err != nil {
		return err
	}
	vm.cmd = cmd
	return nil
}

// exited works because a process that is not yet reaped has no program.
func (vm *VM) exited() bool {
	_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", vm.cmd.Process.Pid))
	return err != nil
}

func (vm *VM) explain(err error) error {
	if err == nil {
		return nil
	}
	console, _ := os.ReadFile(vm.path("console")) // there may be none yet
	return fmt.Errorf("bare %s: %w\n%s", vm.VMM, err, console[max(0, len(console)-2000):])
}
