package agent

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

// hostsMark ends the one line of /etc/hosts that a restore rewrites.
const hostsMark = "# this session\n"

// identity is the files that name the machine.
type identity struct{ hostname, machineID, bootID, hosts, document runFile }

// mountIdentity puts files from runDir over the image's.
func mountIdentity() (*identity, error) {
	var id identity
	for _, f := range []struct {
		file                  *runFile
		name, target, content string
	}{
		{&id.hostname, "hostname", "/etc/hostname", ""},
		{&id.machineID, "machine-id", "/etc/machine-id", ""},
		{&id.bootID, "boot_id", "/proc/sys/kernel/random/boot_id", ""},
		{&id.hosts, "hosts", "/etc/hosts", "127.0.0.1\tlocalhost\n::1\tlocalhost\n"},
		{&id.document, "identity.json", "", ""},
		{new(runFile), "resolv.conf", "/etc/resolv.conf", "nameserver " + network.GatewayIP.String() + "\n"},
	} {
		f.file.path = filepath.Join(runDir, f.name)
		err := f.file.open()
		if err == nil {
			err = f.file.overwrite([]byte(f.content))
		}
		if err == nil && f.target != "" {
			err = bindFile(f.file.path, f.target)
		}
		if err != nil {
			return nil, err
		}
	}
	return &id, nil
}

func (id *identity) write(h guest.Handshake) error {
	hosts, err := id.hosts.read()
	if err != nil {
		return err
	}
	// No mount shows this one, so the workload is free to replace it.
	if stat, err := id.document.stat(); err == nil && stat.Nlink == 0 {
		unix.Close(id.document.fd)
		if err := id.document.open(); err != nil {
			return err
		}
	}
	return errors.Join(
		unix.Sethostname(h.Hostname),
		id.hosts.overwrite(withHost(hosts, h.Hostname)),
		id.hostname.overwrite(append(h.Hostname, '\n')),
		id.machineID.overwrite(append(h.MachineID, '\n')),
		id.bootID.overwrite(append(h.BootID, '\n')),
		id.document.overwrite(append(h.Identity, '\n')),
	)
}

// withHost keeps the lines that the workload has added.
func withHost(hosts, name []byte) []byte {
	if !bytes.HasSuffix(hosts, []byte("\n")) && len(hosts) > 0 {
		hosts = append(hosts, '\n')
	}
	kept := make([]byte, 0, len(hosts)+128)
	for line := range bytes.Lines(hosts) {
		if !bytes.HasSuffix(line, []byte(hostsMark)) {
			kept = append(kept, line...)
		}
	}
	return append(append(append(kept, "127.0.1.1\t"...), name...), "\t"+hostsMark...)
}

// runFile is a file in runDir, kept open.
type runFile struct {
	path string
	fd   int
}

func (f *runFile) open() (err error) {
	f.fd, err = keepOpen(f.path, unix.O_CREAT|unix.O_RDWR)
	return err
}

func (f *runFile) stat() (stat unix.Stat_t, err error) {
	err = unix.Fstat(f.fd, &stat)
	return stat, err
}

func (f *runFile) read() ([]byte, error) {
	stat, err := f.stat()
	if err != nil {
		return nil, err
	}
	content := make([]byte, stat.Size)
	n, err := unix.Pread(f.fd, content, 0)
	return content[:max(n, 0)], err
}

// overwrite keeps the inode, which is what a bind mount shows, and its pages,
// which a full tmpfs could not give back.
func (f *runFile) overwrite(content []byte) error {
	if n, err := unix.Pwrite(f.fd, content, 0); err != nil {
		return err
	} else if n < len(content) {
		return io.ErrShortWrite
	}
	stat, err := f.stat()
	if err != nil || stat.Size == int64(len(content)) {
		return err
	}
	return unix.Ftruncate(f.fd, int64(len(content)))
}
