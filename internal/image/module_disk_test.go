package image_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
)

func TestADiskHoldsTheModulesOfTheKernelThatLastBootedIt(t *testing.T) {
	const root = 1 << 20
	k := image.Kernel{Modules: t.TempDir(), Packed: t.TempDir()}
	disk := write(t, filepath.Join(t.TempDir(), "disk"), nil)
	check(t, os.Truncate(disk, root+guest.ModulesBytes))
	for _, name := range []string{"earlier", "later"} {
		module := write(t, k.Modules+"/kernel/"+name+".ko", fakeModule(t, ""))
		check(t, k.InstallModules(t.Context(), disk))
		index := run(t, nil, "/sbin/debugfs", "-R", "cat modules.dep", fmt.Sprintf("%s?offset=%d", disk, root))
		if got, want := strings.TrimSpace(string(index)), "kernel/"+name+".ko:"; got != want {
			t.Errorf("modules.dep holds %q, want %q", got, want)
		}
		check(t, os.Remove(module))
	}
}

func TestADiskOfTheFirstReleaseGetsNoModules(t *testing.T) {
	content := strings.Repeat("x", 2<<20)
	disk := write(t, filepath.Join(t.TempDir(), "disk"), []byte(content))
	check(t, realKernel(t).InstallModules(t.Context(), disk))
	if string(read(t, disk)) != content {
		t.Error("the disk has changed")
	}
}
