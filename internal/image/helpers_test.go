package image_test

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cavaliergopher/cpio"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one that says %q", err, part)
		}
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func write(t *testing.T, path string, data []byte) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, data, 0o755))
	return path
}

func run(t *testing.T, stdin []byte, program string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return out
}

func realKernel(t *testing.T) image.Kernel {
	t.Helper()
	k := hostsetup.ToolsFromEnv().GuestKernel()
	check(t, k.Check())
	return k
}

// staticProgram stands in for the agent, and for a kernel that need not boot.
func staticProgram(t *testing.T) string {
	t.Helper()
	path, err := image.FindBusyBox()
	check(t, err)
	return path
}

type archived struct {
	name string
	mode cpio.FileMode
	data []byte
}

// initramfs reads k's initramfs back with another implementation of cpio.
func initramfs(t *testing.T, k image.Kernel) []archived {
	t.Helper()
	var archive bytes.Buffer
	check(t, image.Initramfs(&archive, k, staticProgram(t)))
	var files []archived
	for r := cpio.NewReader(&archive); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		check(t, err)
		data, err := io.ReadAll(r)
		check(t, err)
		files = append(files, archived{header.Name, header.Mode, data})
	}
}

// fakeModule is a module that says only what it depends on.
func fakeModule(t *testing.T, depends string) []byte {
	t.Helper()
	const headers = 64 + 3*64
	names, info := "\x00.modinfo\x00.shstrtab\x00", "license=GPL\x00depends="+depends+"\x00"
	header := elf.Header64{
		Type: uint16(elf.ET_REL), Machine: uint16(elf.EM_X86_64), Version: 1,
		Shoff: 64, Ehsize: 64, Shentsize: 64, Shnum: 3, Shstrndx: 2,
	}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	var file bytes.Buffer
	check(t, binary.Write(&file, binary.LittleEndian, header))
	check(t, binary.Write(&file, binary.LittleEndian, []elf.Section64{
		{},
		{Name: 1, Type: uint32(elf.SHT_PROGBITS), Off: headers, Size: uint64(len(info))},
		{Name: 10, Type: uint32(elf.SHT_STRTAB), Off: headers + uint64(len(info)), Size: uint64(len(names))},
	}))
	return append(file.Bytes(), info+names...)
}

func compress(t *testing.T, format string, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	var w io.WriteCloser
	var err error
	switch format {
	case "gz":
		w = gzip.NewWriter(&out)
	case "xz":
		w, err = xz.NewWriter(&out)
	case "zst":
		w, err = zstd.NewWriter(&out)
	}
	check(t, err)
	_, err = w.Write(data)
	check(t, errors.Join(err, w.Close()))
	return out.Bytes()
}

// writeModules fills dir with what a guest needs, stored in every possible way.
func writeModules(t *testing.T, dir string) {
	t.Helper()
	write(t, dir+"/modules.builtin", []byte("kernel/drivers/virtio_mmio.ko\nkernel/drivers/virtio-ring.ko\n"))
	write(t, dir+"/kernel/virtio_blk.ko", fakeModule(t, "virtio_ring"))
	write(t, dir+"/kernel/net/virtio_net.ko.zst", compress(t, "zst", fakeModule(t, "net-failover,virtio_ring")))
	write(t, dir+"/kernel/net/net-failover.ko.xz", compress(t, "xz", fakeModule(t, "failover")))
	write(t, dir+"/kernel/net/failover.ko.gz", compress(t, "gz", fakeModule(t, "")))
	write(t, dir+"/kernel/net/inet_diag.ko", fakeModule(t, ""))
	write(t, dir+"/kernel/net/tcp_diag.ko", fakeModule(t, "inet_diag"))
	write(t, dir+"/kernel/unwanted.ko", fakeModule(t, ""))
}
