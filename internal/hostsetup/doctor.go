package hostsetup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm/cgroup"
)

// The values of Finding.Status.
const (
	StatusOK      = "ok"
	StatusWarning = "warning" // hostd runs, with a drawback
	StatusMissing = "missing" // hostd cannot run sessions
)

// Finding is the result of one of Doctor's checks.
type Finding struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"` // set unless the status is ok
}

// Doctor checks everything that hostd needs in order to run with --vmm set to
// vmm. It changes nothing, and tells an ordinary user as much as it can.
func Doctor(ctx context.Context, t Tools, vmm string) []Finding {
	kernel := t.GuestKernel()
	mke2fs, mke2fsErr := image.FindMke2fs()
	depmod, depmodErr := image.FindDepmod()
	busybox, busyboxErr := image.FindBusyBox()
	agent, agentErr := staticAgent()
	const passDevice = "; in a container, pass the device in"
	findings := []Finding{
		finding("root", "running as root on x86-64 Linux", Supported()),
		deviceFinding("fuse", "/dev/fuse", "run `modprobe fuse`"+passDevice),
		deviceFinding("tun", "/dev/net/tun", "run `modprobe tun`"+passDevice),
		networkFinding(),
		cgroupFinding(),
		kvmFinding(vmm),
		vmmFinding(ctx, t, vmm),
		finding("kernel", kernel.Path, kernel.CheckFile()),
		finding("modules", cmp.Or(kernel.Modules, "none given, so the kernel must have its drivers built in"), kernel.CheckModules()),
		finding("mke2fs", mke2fs, mke2fsErr),
		finding("depmod", depmod, depmodErr),
		finding("busybox", busybox, busyboxErr),
		finding("agent", agent, agentErr),
	}
	if name, _, _ := Choose(vmm, t); name == Firecracker {
		_, jailer, err := t.FindJailed(ctx)
		findings = append(findings, finding("jailer", jailer, err))
	}
	return findings
}

// finding reports detail if err is nil. Otherwise it splits err, which must end
// in a colon and the way out.
func finding(name, detail string, err error) Finding {
	if err == nil {
		return Finding{Name: name, Status: StatusOK, Detail: detail}
	}
	f := Finding{Name: name, Status: StatusMissing, Detail: err.Error()}
	if i := strings.LastIndex(f.Detail, ": "); i >= 0 {
		f.Detail, f.Fix = f.Detail[:i], f.Detail[i+2:]
	}
	return f
}

func needsRoot(name string) Finding {
	return Finding{name, StatusWarning, "only root can check this", "run `sudo hostd doctor`"}
}

func deviceFinding(name, path, fix string) Finding {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, os.ErrPermission) && os.Geteuid() != 0 {
		return needsRoot(name)
	} else if err != nil {
		return Finding{name, StatusMissing, err.Error(), fix}
	}
	f.Close()
	return finding(name, path, nil)
}

func networkFinding() Finding {
	if os.Geteuid() != 0 {
		return needsRoot("network")
	}
	return finding("network", "network namespaces and nftables redirection work", probeNetwork())
}

// Cgroups returns nil if every limit on a VMM can be enforced here.
func Cgroups() error {
	if lacking := cgroup.Lacking(); len(lacking) > 0 {
		return fmt.Errorf("VMs will run with no limit on %s, since hostd cannot use those cgroup controllers: "+
			"mount them writable in /sys/fs/cgroup; in a container, keep all processes out of its top cgroup", strings.Join(lacking, ", "))
	}
	return nil
}

func cgroupFinding() Finding {
	if os.Geteuid() != 0 {
		return needsRoot("cgroups")
	}
	f := finding("cgroups", "each VM's memory, processor time and threads are limited", Cgroups())
	if f.Status == StatusMissing {
		f.Status = StatusWarning
	}
	return f
}

func kvmFinding(vmm string) Finding {
	err := KVM()
	if err == nil {
		return finding("kvm", "hardware virtualization works", nil)
	}
	if errors.Is(err, os.ErrPermission) && os.Geteuid() != 0 {
		return needsRoot("kvm")
	}
	f := Finding{"kvm", StatusWarning, err.Error(), "for Firecracker, use bare metal or a VM with nested virtualization"}
	if vmm == Firecracker {
		f.Status = StatusMissing
	}
	return f
}

func vmmFinding(ctx context.Context, t Tools, vmm string) Finding {
	name, reason, err := Choose(vmm, t)
	if err != nil {
		return finding("vmm", "", err)
	}
	if name == Firecracker {
		version, err := versionOf(ctx, t.FindFirecracker)
		return finding("vmm", version, err)
	}
	version, err := versionOf(ctx, t.FindQEMU)
	if err != nil {
		return finding("vmm", "", err)
	}
	return Finding{
		Name:   "vmm",
		Status: StatusWarning,
		Detail: fmt.Sprintf("%s; %s (chosen because %s)", version, EmulationWarning, reason),
		Fix:    "run only code that you trust, or use Firecracker on a host with KVM",
	}
}

// versionOf runs a VMM, which also shows that it can run.
func versionOf(ctx context.Context, find func() (string, error)) (string, error) {
	path, err := find()
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	out, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return "", fmt.Errorf("%s does not run (%w): install it again", path, err)
	}
	first, _, _ := strings.Cut(string(out), "\n")
	first, _, _ = strings.Cut(first, " (") // a distribution's build label
	return first + " at " + path, nil
}

func staticAgent() (string, error) {
	path, err := GuestAgent()
	if err != nil {
		return "", err
	}
	if err := image.CheckStatic(path); err != nil {
		return "", fmt.Errorf("%w: build it with `make build`", err)
	}
	return path, nil
}
