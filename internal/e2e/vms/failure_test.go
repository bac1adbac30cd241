package vms

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
)

// leftNothing checks a host on which every attempt has failed.
func leftNothing(t *testing.T, h *testhost.Host) {
	t.Helper()
	if traces := h.Traces(); len(traces) > 0 {
		t.Errorf("left behind: %q", traces)
	}
	equal(t, "templates", len(testhost.Must(h.Client.Templates.List(t.Context()))(t)), 0)
	var stored int64
	_ = filepath.Walk(filepath.Join(h.DataDir, "store"), func(_ string, info os.FileInfo, _ error) error {
		if info != nil && info.Mode().IsRegular() {
			stored += info.Size()
		}
		return nil
	})
	if stored > 4096 {
		t.Errorf("the store holds %d bytes", stored)
	}
}

func TestFailedBuildNamesItsCauseAndLeavesNothing(t *testing.T) {
	h := testhost.Start(t)
	// All of this passes, and within it the workload must print and be checked once.
	wait := (testhost.Patience / 15).String()
	for name, c := range map[string]struct {
		spec  api.TemplateSpec
		code  api.Code
		words []string
	}{
		"never ready": {
			api.TemplateSpec{
				MemoryMiB: 256, Setup: []string{"echo on the console > /dev/console"},
				Start: []string{"sh", "-c", `printf 'still \033[31mthinking\n'; sleep 9999`}, Ready: &api.Ready{Port: 81, Timeout: api.Duration(wait)},
			},
			api.CodeGuestFailed, []string{"not ready after " + wait, "connection refused", "still [31mthinking", "on the console"},
		},
		"failed step": {
			api.TemplateSpec{MemoryMiB: 256, Setup: []string{"true", "echo no such package >&2; exit 3"}},
			api.CodeGuestFailed, []string{"setup[1]", "code 3", "\n  no such package"},
		},
		"more memory than the host": {api.TemplateSpec{MemoryMiB: api.MaxMemoryMiB}, api.CodeNoCapacity, []string{"1048576 MiB", "memory_mib"}},
		"too little memory":         {api.TemplateSpec{MemoryMiB: 8}, api.CodeInvalid, []string{"memory_mib", "128"}},
		"too many processors":       {api.TemplateSpec{VCPUs: 1000}, api.CodeInvalid, []string{"vcpus", "32"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.spec.Image = api.ImageBuiltin
			// One name serves for all, since a failure frees it.
			_, err := h.Build(t.Context(), "broken", c.spec)
			refused(t, err, c.code, c.words...)
			leftNothing(t, h)
		})
	}
}

func TestMissingKernelIsNamed(t *testing.T) {
	h := testhost.Start(t, "--kernel", "/no/such/vmlinux")
	_, err := h.Build(t.Context(), "any", api.TemplateSpec{Image: api.ImageBuiltin})
	refused(t, err, api.CodeHostNotReady, "/no/such/vmlinux", "hostd setup")
	leftNothing(t, h)
}

func TestFailedBootShowsTheConsole(t *testing.T) {
	// The kernel is real, but its list of modules wrongly says that the disk driver is built in.
	real, modules := hostsetup.ToolsFromEnv().GuestKernel(), t.TempDir()
	if err := os.CopyFS(modules, os.DirFS(real.Modules)); err != nil {
		t.Fatal(err)
	}
	builtin := filepath.Join(modules, "modules.builtin")
	claim := append(bytes.TrimSpace(testhost.Must(os.ReadFile(builtin))(t)), "\nkernel/drivers/virtio/virtio_mmio.ko\nkernel/drivers/block/virtio_blk.ko\n"...)
	if err := os.WriteFile(builtin, claim, 0o644); err != nil {
		t.Fatal(err)
	}
	h := testhost.Start(t, "--kernel", real.Path, "--kernel-modules", modules)
	_, err := h.Build(t.Context(), "any", api.TemplateSpec{Image: api.ImageBuiltin, MemoryMiB: 256})
	refused(t, err, api.CodeGuestFailed, "did not boot", "the console's last lines", "/dev/vda")
	leftNothing(t, h)
}

func TestSessionWhoseHookFailsNeverServes(t *testing.T) {
	h := testhost.Shared(t)
	template := h.Template(t, "bad-hook", api.TemplateSpec{Image: api.ImageBuiltin, MemoryMiB: 256, OnRestore: []string{"sh", "-c", "echo cannot reseed; exit 4"}})
	for range 2 { // the second finds the name free
		s := testhost.Must(h.Client.Sessions.Create(t.Context(), api.SessionCreate{Naming: api.Naming{Name: "doomed"}, TemplateID: template.ID}))(t)
		_, err := h.Client.WaitSession(t.Context(), s.ID)
		refused(t, err, api.CodeGuestFailed, "on_restore", "code 4", "cannot reseed")
	}
	equal(t, "left behind", strings.Join(h.Traces(), " "), "")
	equal(t, "sessions", len(testhost.Must(h.Client.Sessions.List(t.Context()))(t)), 0)
}
