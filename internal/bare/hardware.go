package bare

import (
	"errors"
	"runtime"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/baseline"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Hardware describes this machine.
func Hardware() (baseline.Hardware, error) {
	var system unix.Utsname
	memory, memoryErr := vmm.HostMemory()
	proc, procErr := procfs.NewDefaultFS()
	if err := errors.Join(memoryErr, procErr, unix.Uname(&system)); err != nil {
		return baseline.Hardware{}, err
	}
	processors, err := proc.CPUInfo()
	if err != nil {
		return baseline.Hardware{}, err
	}
	model := processors[0].ModelName
	return baseline.Hardware{
		Processor: model, Cores: runtime.NumCPU(), MemoryMiB: memory >> 20, Kernel: unix.ByteSliceToString(system.Release[:]),
		Emulated: strings.Contains(model, "QEMU TCG"),
	}, nil
}

// PrivateBytes is the memory that only this process maps.
func PrivateBytes(pid int) (int64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	sizes, err := process.ProcSMapsRollup()
	return int64(sizes.PrivateClean + sizes.PrivateDirty), err
}
