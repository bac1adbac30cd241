package image

import (
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Initramfs writes the uncompressed cpio archive that a guest boots from. It
// holds the agent as /init, /dev/console, and /modules/NN-name.ko, to be loaded
// in name order. The same inputs give the same bytes.
func Initramfs(w io.Writer, k Kernel, agentPath string) error {
	if err := CheckStatic(agentPath); err != nil {
		return fmt.Errorf("guest agent: %w: build it with `make build`", err)
	}
	return InitramfsWith(w, k, agentPath, guestModules)
}

// InitramfsWith is Initramfs for any static init program and list of modules.
func InitramfsWith(w io.Writer, k Kernel, initPath string, moduleNames []string) error {
	program, err := os.ReadFile(initPath)
	if err != nil {
		return err
	}
	modules, err := k.loadModules(moduleNames)
	if err != nil {
		return err
	}
	entries := []cpioEntry{
		{name: "dev", mode: unix.S_IFDIR | 0o755},
		{name: "dev/console", mode: unix.S_IFCHR | 0o600, major: 5, minor: 1},
		{name: "init", mode: unix.S_IFREG | 0o755, data: program},
		{name: "modules", mode: unix.S_IFDIR | 0o755},
	}
	digits := max(2, len(strconv.Itoa(len(modules))))
	for i, m := range modules {
		name := fmt.Sprintf("modules/%0*d-%s.ko", digits, i, m.name)
		entries = append(entries, cpioEntry{name: name, mode: unix.S_IFREG | 0o644, data: m.data})
	}
	for i, e := range append(entries, cpioEntry{name: "TRAILER!!!"}) {
		if err := e.write(w, i+1); err != nil {
			return fmt.Errorf("write the initramfs: %w", err)
		}
	}
	return nil
}

// cpioEntry is a file in the "newc" format. It is written here because
// cavaliergopher/cpio cannot give a device its numbers.
type cpioEntry struct {
	name         string
	mode         int
	major, minor int
	data         []byte
}

func (e cpioEntry) write(w io.Writer, inode int) error {
	const owner, links, mtime, device, checksum = 0, 1, 0, 0, 0
	header := []byte("070701")
	for _, field := range []int{
		inode, e.mode, owner, owner, links, mtime, len(e.data),
		device, device, e.major, e.minor, len(e.name) + 1, checksum,
	} {
		header = fmt.Appendf(header, "%08X", field)
	}
	header = append(header, e.name+"\x00"...)
	padding := func(b []byte) []byte { return make([]byte, -len(b)&3) }
	for _, part := range [][]byte{header, padding(header), e.data, padding(e.data)} {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// CheckStatic reports why the program at path could not run in a guest that has
// no libraries, or nil.
func CheckStatic(path string) error {
	file, err := elf.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%s is missing", path)
	} else if err != nil {
		return fmt.Errorf("%s is not a Linux program (%w)", path, err)
	}
	defer file.Close()
	if file.Machine != elf.EM_X86_64 {
		return fmt.Errorf("%s is for %s, not x86-64", path, file.Machine)
	}
	for _, p := range file.Progs {
		if p.Type == elf.PT_INTERP {
			return fmt.Errorf("%s is dynamically linked", path)
		}
	}
	return nil
}
