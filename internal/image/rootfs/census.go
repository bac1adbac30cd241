package rootfs

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"path"
	"slices"
	"strings"
)

var systemDirs = []string{"/", "/bin", "/sbin", "/usr/bin", "/usr/sbin"}

// census tells a bare root filesystem's architecture from its programs. It goes
// by the majority, since a system may hold an emulator or a cross-compiler's
// output, and by the system's own directories if they hold any program.
type census struct{ system, all tally }

type tally struct {
	native, foreign int
	// example is a foreign program, built for machine.
	example string
	machine elf.Machine
}

// count notes the executable file name, which starts with head.
func (c *census) count(name string, head []byte) {
	const machineAt = 18
	if len(head) < machineAt+2 || !bytes.HasPrefix(head, []byte(elf.ELFMAG)) {
		return
	}
	var order binary.ByteOrder = binary.LittleEndian
	if elf.Data(head[elf.EI_DATA]) == elf.ELFDATA2MSB {
		order = binary.BigEndian
	}
	machine := elf.Machine(order.Uint16(head[machineAt:]))
	c.all.add(name, machine)
	if slices.Contains(systemDirs, path.Dir(name)) {
		c.system.add(name, machine)
	}
}

func (t *tally) add(name string, machine elf.Machine) {
	if machine == elf.EM_X86_64 || machine == elf.EM_386 {
		t.native++
		return
	}
	t.foreign++
	t.example, t.machine = name, machine
}

func (c *census) check() error {
	t := c.system
	if t.native+t.foreign == 0 {
		t = c.all
	}
	if t.foreign <= t.native {
		return nil
	}
	architecture := strings.ToLower(strings.TrimPrefix(t.machine.String(), "EM_"))
	return fmt.Errorf("its programs, such as %.200q, are for the architecture %s, and guests are x86-64: use an image for linux/amd64", t.example, architecture)
}
