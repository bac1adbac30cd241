package bare

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

type object = map[string]any

// qemu restores from a private mapping of the memory file, which is the quickest way that QEMU has.
type qemu struct {
	vm      *VM
	control *os.File
	replies *json.Decoder
}

// start gives QEMU its control socket ready made, so there is nothing to wait for.
func (q *qemu) start(vm *VM, share string, more []string, files ...*os.File) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	q.vm, q.control = vm, os.NewFile(uintptr(pair[0]), "control")
	q.replies = json.NewDecoder(q.control)
	theirs := os.NewFile(uintptr(pair[1]), "control")
	err = vm.start(append([]string{
		vm.Binary, "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-machine", "microvm,acpi=on,rtc=on,memory-backend=ram",
		"-accel", "tcg,tb-size=256", "-cpu", "max,la57=off,erms=off,fsrm=off", "-m", fmt.Sprintf("%dM", vm.MemoryMiB),
		"-object", fmt.Sprintf("memory-backend-file,id=ram,share=%s,mem-path=%s,size=%dM", share, fileMemory, vm.MemoryMiB),
		"-drive", "if=none,id=disk,format=raw,file.locking=off,file=" + fileDisk, "-device", "virtio-blk-device,drive=disk",
		"-netdev", "tap,id=net,script=no,downscript=no,ifname=" + network.Tap,
		"-device", "virtio-net-device,netdev=net,guest_announce=off,mac=" + network.GuestMAC.String(),
		"-chardev", "socket,id=control,fd=3", "-mon", "chardev=control,mode=control",
	}, more...), append([]*os.File{theirs}, files...)...)
	theirs.Close()
	if err != nil {
		return err
	}
	_, err = q.call("qmp_capabilities", object{})
	return err
}

func (q *qemu) close() { q.control.Close() }

// call returns the reply's status, if it has one. It passes over the greeting and events.
func (q *qemu) call(command string, arguments object, fds ...int) (status string, _ error) {
	request, err := json.Marshal(object{"execute": command, "arguments": arguments})
	if err != nil {
		return "", err
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	if err := unix.Sendmsg(int(q.control.Fd()), request, rights, nil, 0); err != nil {
		return "", err
	}
	for {
		var reply struct {
			Return *struct{ Status string }
			Error  *struct{ Desc string }
		}
		switch err := q.replies.Decode(&reply); {
		case err != nil:
			return "", fmt.Errorf("%s: %w", command, err)
		case reply.Error != nil:
			return "", fmt.Errorf("%s: %s", command, reply.Error.Desc)
		case reply.Return != nil:
			return reply.Return.Status, nil
		}
	}
}

type step struct {
	command   string
	arguments object
	// until, if set, is the status to ask for again and again.
	until string
}

func (q *qemu) run(steps ...step) error {
	for _, s := range steps {
		if s.arguments == nil {
			s.arguments = object{}
		}
		for deadline := time.Now().Add(10 * time.Minute); ; time.Sleep(200 * time.Microsecond) {
			status, err := q.call(s.command, s.arguments)
			if err != nil {
				return err
			}
			if status == s.until {
				break
			}
			if status == "failed" || time.Now().After(deadline) {
				return fmt.Errorf("%s says %q, not %q", s.command, status, s.until)
			}
		}
	}
	return nil
}

var leaveOutMemory = step{command: "migrate-set-capabilities", arguments: object{"capabilities": []object{{"capability": "x-ignore-shared", "state": true}}}}

func (q *qemu) boot(vm *VM) error {
	khz, err := tscKHz()
	if err != nil {
		return err
	}
	return q.start(vm, "on", []string{
		"-kernel", vm.Kernel.Path, "-initrd", fileInitramfs,
		"-append", fmt.Sprintf("%s clearcpuid=141 reboot=t tsc_early_khz=%d -- %s", vmm.KernelArgs, khz, vm.Args),
	})
}

// migrateTo stops the guest, and writes it to a file as fast as QEMU can.
func (q *qemu) migrateTo(name string) error {
	file, err := os.Create(q.vm.path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := q.call("getfd", object{"fdname": "out"}, int(file.Fd())); err != nil {
		return err
	}
	return q.run(
		step{command: "migrate-set-parameters", arguments: object{"max-bandwidth": 1 << 40}},
		step{command: "stop"},
		step{command: "migrate", arguments: object{"uri": "fd:out"}},
		step{command: "query-status", until: "postmigrate"},
		step{command: "query-migrate", until: "completed"})
}

func (q *qemu) save() error {
	if err := q.run(leaveOutMemory); err != nil {
		return err
	}
	return q.migrateTo(fileState)
}

func (q *qemu) restore(vm *VM) error {
	state, err := os.Open(vm.path(fileState))
	if err != nil {
		return err
	}
	defer state.Close()
	if err := q.start(vm, "off", []string{"-S", "-incoming", "defer"}, state); err != nil {
		return err
	}
	return q.run(leaveOutMemory,
		step{command: "migrate-incoming", arguments: object{"uri": "fd:4"}},
		step{command: "query-status", until: "paused"},
		step{command: "cont"})
}

// dump leaves nothing out, since a restored guest's memory is not shared.
func (q *qemu) dump() error {
	if err := q.migrateTo(fileDump); err != nil {
		return err
	}
	return q.run(step{command: "cont"})
}
