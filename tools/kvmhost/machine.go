package main

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

const (
	minMemoryMiB = 512
	bootTimeout  = 5 * time.Minute
)

// modules are loaded at boot, since nothing inside can load one on demand.
var modules = []string{
	"virtio_pci", "virtio_console", "virtiofs", "overlay",
	"kvm_amd", "fuse", "tun",
	"nft_chain_nat", "nft_nat", "nft_redir", "nft_ct", "nft_reject_inet", "nft_reject_ipv4", "tcp_diag",
}

// machine is the emulated KVM host.
type machine struct {
	cpus, memoryMiB int
	showConsole     bool
}

// defaultMemoryMiB is half of this machine's memory, up to 8 GiB.
func defaultMemoryMiB() int {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return minMemoryMiB
	}
	return max(minMemoryMiB, min(8192, int(info.Totalram*uint64(info.Unit)>>20)/2))
}

// run boots the machine, runs j in it and returns its exit code. No process
// that it started is left when it returns.
func (m machine) run(ctx context.Context, j job) (int, error) {
	tools := hostsetup.ToolsFromEnv()
	qemu, err := tools.FindQEMU()
	if err != nil {
		return 0, err
	}
	initramfs, err := makeInitramfs(image.KernelIn(tools.AssetsDir()))
	if err != nil {
		return 0, err
	}
	defer initramfs.Close()

	log := &tail{}
	var console io.Writer = log
	if m.showConsole {
		console = os.Stderr
	}
	share, stopSharing, err := shareRoot(console)
	if err != nil {
		return 0, err
	}
	defer stopSharing()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return 0, err
	}
	port, theirs := os.NewFile(uintptr(pair[0]), "port"), os.NewFile(uintptr(pair[1]), "port")
	defer port.Close()

	cmd := exec.Command(qemu, m.qemuArgs(image.BzImageIn(tools.AssetsDir()))...)
	cmd.ExtraFiles = []*os.File{initramfs, share, theirs}
	cmd.Stdout, cmd.Stderr = console, console
	stop, err := start(cmd, nil)
	theirs.Close() // so that QEMU's end is the end of the conversation
	share.Close()
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { port.Close() })()
	code, err := converse(port, j)
	stop()
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if err != nil {
		return 0, fmt.Errorf("%w\n%s", err, log)
	}
	return code, nil
}

// qemuArgs expects the initramfs, the share and the port as descriptors 3 to 5.
func (m machine) qemuArgs(kernel string) []string {
	return []string{
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
		"-machine", "q35,memory-backend=ram", "-accel", "tcg",
		// "max" includes AMD's virtualization. Five-level paging only lengthens each page walk.
		// QEMU 7.2 can corrupt the flags after cmpxchg16b, and kernels copy memory
		// byte by byte when they see erms or fsrm. Its AVX2 hashes at half the rate of its SSE.
		"-cpu", "max,la57=off,cx16=off,erms=off,fsrm=off,avx2=off", "-smp", strconv.Itoa(m.cpus),
		"-object", fmt.Sprintf("memory-backend-memfd,id=ram,size=%dM,share=on", m.memoryMiB),
		"-kernel", kernel, "-initrd", "/proc/self/fd/3",
		"-append", "console=ttyS0 quiet panic=-1 mitigations=off init_on_alloc=0 tsc=reliable",
		"-chardev", "socket,id=share,fd=4", "-device", "vhost-user-fs-pci,chardev=share,tag=" + shareTag,
		"-chardev", "socket,id=port,fd=5", "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=port",
	}
}

// makeInitramfs returns a file with no name, so that none can be left behind.
func makeInitramfs(k image.Kernel) (*os.File, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := image.CheckStatic(self); err != nil {
		return nil, fmt.Errorf("%w: build it with CGO_ENABLED=0", err)
	}
	fd, err := unix.MemfdCreate("initramfs", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	f := os.NewFile(uintptr(fd), "initramfs")
	if err := image.InitramfsWith(f, k, self, modules); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// converse hands over the job, and relays its output until it exits.
func converse(port *os.File, j job) (int, error) {
	events := gob.NewDecoder(port)
	watchdog := time.AfterFunc(bootTimeout, func() { port.Close() })
	err := events.Decode(&event{})
	if !watchdog.Stop() {
		return 0, fmt.Errorf("the emulated host did not boot in %v", bootTimeout)
	} else if err != nil {
		return 0, fmt.Errorf("the emulated host failed to boot (%w)", err)
	}
	j.Now = time.Now()
	if err := gob.NewEncoder(port).Encode(j); err != nil {
		return 0, fmt.Errorf("send the command: %w", err)
	}
	go nudge(port)
	for {
		var e event
		if err := events.Decode(&e); err != nil {
			return 0, fmt.Errorf("the emulated host stopped before the command ended (%w)", err)
		}
		if e.Exited {
			return e.Code, nil
		}
		to, data := os.Stdout, e.Stdout
		if len(e.Stderr) > 0 {
			to, data = os.Stderr, e.Stderr
		}
		if _, err := to.Write(data); err != nil {
			return 0, err
		}
	}
}

// nudge interrupts the machine now and then, until port is closed. One whose own
// guest is running can miss its timer's interrupt, and would then sleep for good.
func nudge(port *os.File) {
	for range time.Tick(250 * time.Millisecond) {
		if _, err := port.Write([]byte{0}); err != nil {
			return
		}
	}
}
