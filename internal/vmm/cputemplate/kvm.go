package cputemplate

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// These are from linux/kvm.h and asm/prctl.h.
const (
	kvmCreateVM          = 0xae01
	kvmCheckExtension    = 0xae03
	kvmGetSupportedCPUID = 0xc008ae05
	kvmCreateVCPU        = 0xae41
	kvmGetMSRs           = 0xc008ae88
	kvmGetTSCKHz         = 0xaea3

	archRequestGuestState = 0x1025
	stateTileData         = 18
)

// cpuidList is struct kvm_cpuid2.
type cpuidList struct {
	count, _ uint32
	entries  [256]struct {
		leaf, subleaf, _ uint32
		registers        [4]uint32
		_                [3]uint32
	}
}

// oneMSR is struct kvm_msrs, with one entry.
type oneMSR struct {
	count, _, address, _ uint32
	value                uint64
}

// askKVM reads what Firecracker reads before it applies a template, from a vCPU that never runs.
func askKVM(msrs []string, capabilities []uint32) (processor, error) {
	p := processor{registers: snapshot.Registers{}, has: map[uint32]bool{}}
	// KVM lists AMX only to a process that has asked for it. This fails where there is none.
	_, _, _ = unix.Syscall(unix.SYS_ARCH_PRCTL, archRequestGuestState, stateTileData, 0)
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err != nil {
		return p, err
	}
	defer device.Close()
	kvm := int(device.Fd())
	list := cpuidList{count: uint32(len(cpuidList{}.entries))}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(kvm), kvmGetSupportedCPUID, uintptr(unsafe.Pointer(&list))); errno != 0 {
		return p, os.NewSyscallError("KVM_GET_SUPPORTED_CPUID", errno)
	}
	for _, entry := range list.entries[:list.count] {
		for i, name := range registerNames {
			p.registers[fmt.Sprintf("%x.%x.%s", entry.leaf, entry.subleaf, name)] = uint64(entry.registers[i])
		}
	}
	for _, capability := range capabilities {
		answer, err := ioctl(kvm, kvmCheckExtension, uintptr(capability))
		p.has[capability] = err == nil && answer > 0
	}
	vm, err := ioctl(kvm, kvmCreateVM, 0)
	if err != nil {
		return p, os.NewSyscallError("KVM_CREATE_VM", err)
	}
	defer unix.Close(vm)
	vcpu, err := ioctl(vm, kvmCreateVCPU, 0)
	if err != nil {
		return p, os.NewSyscallError("KVM_CREATE_VCPU", err)
	}
	defer unix.Close(vcpu)
	for _, name := range msrs {
		address, _ := strconv.ParseUint(strings.TrimPrefix(name, msrPrefix), 16, 32) // this package wrote it
		msr := oneMSR{count: 1, address: uint32(address)}
		read, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(vcpu), kvmGetMSRs, uintptr(unsafe.Pointer(&msr)))
		if errno == 0 && read == 1 {
			p.registers[name] = msr.value
		}
	}
	p.tscKHz, err = ioctl(vcpu, kvmGetTSCKHz, 0)
	return p, os.NewSyscallError("KVM_GET_TSC_KHZ", err)
}

func ioctl(fd int, request, argument uintptr) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, argument)
		if errno == 0 {
			return int(result), nil
		}
		if !errors.Is(errno, unix.EINTR) {
			return 0, errno
		}
	}
}
