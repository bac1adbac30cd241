// Package vmm runs virtual machines whose memory and disk are served by the
// pager, and captures them. A Driver supplies what differs between VMMs.
package vmm

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// Driver is one kind of VMM. Its methods are safe for concurrent use.
type Driver interface {
	// Platform is what a guest that boots gets.
	Platform() snapshot.Platform
	// Kept is the other versions of the VMM that Command can run, for their own snapshots.
	Kept() []string
	// Emulated reports whether guests run without hardware virtualization.
	Emulated() bool
	// PrivateMemory is true if the VMM maps FileMemory privately and writes
	// its changes out at each Save, and false if it maps FileMemory shared.
	PrivateMemory() bool
	// OverheadMiB is the most memory that the VMM needs beside its guest's.
	OverheadMiB() int64
	// StartsBlank is true if the VMM can start before its guest is known. Command
	// is then given no shape, and the jail's files arrive before Boot or Load.
	StartsBlank() bool

	// Command is the argument list of jail.Version, to be run in the jail's root. One
	// argument is jail.ID. The VMM must listen on FileSocket, and must run as
	// jail.UID, with that root as its own, by the time that it answers.
	Command(jail *Jail, shape Shape, boot bool) ([]string, error)
	// Boot starts FileKernel and FileInitramfs.
	Boot(ctx context.Context, jail *Jail, shape Shape) error
	// Load takes device state from FileState, and resumes.
	Load(ctx context.Context, jail *Jail) error
	// Dial connects to the VMM, whether or not its guest is paused.
	Dial(ctx context.Context, jail *Jail) (Control, error)
}

// Control is a connection to a VMM, made ahead so that a pause does not wait for
// one. A VMM has one at a time. After a call has failed, only Close is of use.
type Control interface {
	// Prepare does what can be done for one Save while the guest still runs.
	Prepare(ctx context.Context) error
	Pause(ctx context.Context) error
	// Save writes a paused VM's device state to FileState and, with private
	// memory, all that changed since the last Save that succeeded to either
	// FileStaged, which must not exist yet, or FileChanges.
	Save(ctx context.Context) error
	// Resume does nothing to a VM that is running.
	Resume(ctx context.Context) error
	// Close can be repeated.
	Close()
}

// Shape is a VM's virtual hardware.
type Shape struct {
	VCPUs     int
	MemoryMiB int64
}

// Network is a VM's network namespace, and its device there.
type Network struct {
	Tap, MAC string
	// Enter calls a function inside the namespace.
	Enter func(func() error) error
}

// KernelArgs suit every driver. A guest that panics ends its VMM at once. A
// pause is not a lock-up, and pages that are never zeroed or made huge are
// pages that a capture need not store. An idle guest should seldom wake.
//
// With KVM's asynchronous page faults, a task that touches a page which the
// pager has yet to serve sleeps until the host interrupts. Guests have crashed
// in that waking (Firecracker's issue 5322) and, after a restore, have missed it
// (3020). With no-kvmapf the whole vCPU waits instead. It does not make forks
// share more: kvm_can_do_async_pf does not need the guest's consent, so the host
// still fetches such a page as if for a write, in async_pf_execute.
const KernelArgs = "console=ttyS0 loglevel=4 panic=-1 pci=off no-kvmapf" +
	" nowatchdog rcupdate.rcu_cpu_stall_suppress=1 tsc=reliable no_timer_check" +
	" init_on_alloc=0 transparent_hugepage=madvise" +
	" sysctl.vm.compaction_proactiveness=0 sysctl.vm.stat_interval=10" +
	" cryptomgr.notests audit=0 i8042.noaux i8042.nomux i8042.nopnp i8042.dumbkbd"
