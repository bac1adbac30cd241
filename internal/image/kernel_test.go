package image_test

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cavaliergopher/cpio"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

func TestCheckNamesWhatIsWrongWithAKernel(t *testing.T) {
	dir := t.TempDir()
	good := read(t, realKernel(t).Path)
	forARM := read(t, staticProgram(t))
	forARM[18] = byte(elf.EM_AARCH64)
	for _, c := range []struct{ path, want string }{
		{dir + "/absent", "is missing"},
		{write(t, dir+"/empty", nil), "is truncated"},
		{write(t, dir+"/cut", good[:1<<20]), "is truncated"},
		{write(t, dir+"/vmlinuz", bzImage([]byte("payload"))), "not an uncompressed ELF"},
		{write(t, dir+"/arm", forARM), "not x86-64"},
		{dir, "not an uncompressed ELF"},
	} {
		wantError(t, image.Kernel{Path: c.path}.Check(), c.path, c.want, "hostd setup")
	}
}

func TestCheckNamesAMissingOrDamagedModule(t *testing.T) {
	k := image.Kernel{Path: staticProgram(t), Modules: filepath.Join(t.TempDir(), "modules")}
	wantError(t, k.Check(), k.Modules, "directory is missing", "hostd setup")
	writeModules(t, k.Modules)
	check(t, k.Check())

	dependency := k.Modules + "/kernel/net/net-failover.ko.xz"
	check(t, os.Truncate(dependency, 40))
	wantError(t, k.Check(), "net_failover is damaged", "hostd setup")
	check(t, os.Remove(dependency))
	wantError(t, k.Check(), "net_failover is missing", "hostd setup")
}

func TestInitramfsHoldsModulesAfterTheirDependencies(t *testing.T) {
	k := image.Kernel{Modules: t.TempDir()}
	writeModules(t, k.Modules)
	var names []string
	for _, f := range initramfs(t, k) {
		names = append(names, f.name)
	}
	want := []string{
		"dev", "dev/console", "init", "modules",
		"modules/00-virtio_blk.ko", "modules/01-failover.ko", "modules/02-net_failover.ko",
		"modules/03-virtio_net.ko", "modules/04-inet_diag.ko", "modules/05-tcp_diag.ko",
	}
	if !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
}

func TestInitramfsOfTheRealKernel(t *testing.T) {
	agent := read(t, staticProgram(t))
	var init, console bool
	var modules int
	for _, f := range initramfs(t, realKernel(t)) {
		init = init || f.name == "init" && f.mode == cpio.TypeReg|0o755 && bytes.Equal(f.data, agent)
		console = console || f.name == "dev/console" && f.mode&cpio.ModeType == cpio.TypeChar
		if strings.HasSuffix(f.name, ".ko") {
			modules++
			if _, err := elf.NewFile(bytes.NewReader(f.data)); err != nil {
				t.Errorf("%s is not ready to load: %v", f.name, err)
			}
		}
	}
	if !init || !console || modules == 0 {
		t.Errorf("init: %v, console: %v, modules: %d; want all three", init, console, modules)
	}
}

func TestInitramfsRefusesAnAgentThatNeedsLibraries(t *testing.T) {
	wantError(t, image.Initramfs(io.Discard, image.Kernel{}, "/usr/bin/env"), "dynamically linked", "make build")
}
