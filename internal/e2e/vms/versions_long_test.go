//go:build long

package vms

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/renameio/v2"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
)

// These tests are named so that `make test-long`, which has no KVM, does not select them.
func needFirecracker(t *testing.T) {
	t.Helper()
	if testhost.VMM() != hostsetup.Firecracker {
		t.Fatal("run this with `make test-firecracker-long`")
	}
}

// recorded returns the platform of an object's snapshot, which a report names if no host is left.
func recorded(t *testing.T, h *testhost.Host, id string) api.Stranded {
	t.Helper()
	self := testhost.Must(h.Client.Info(t.Context()))(t).HostID
	report := testhost.Must(h.Client.CheckUpgrade(t.Context(), api.UpgradeCheck{WithoutHosts: []string{self}, List: 100}))(t)
	for _, group := range report.Stranded {
		if slices.ContainsFunc(group.Objects, func(o api.StrandedObject) bool { return o.ID == id }) {
			return group
		}
	}
	t.Fatalf("%s is not in %+v", id, report)
	return api.Stranded{}
}

func purge(t *testing.T, h *testhost.Host, sessions ...*api.Session) {
	t.Helper()
	for _, s := range sessions {
		if err := h.Client.Sessions.Purge(t.Context(), s.ID); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFirecrackerUpgradeStrandsNothingUntilTheOldVersionIsDropped(t *testing.T) {
	needFirecracker(t)
	ctx, packaged := t.Context(), t.TempDir()
	named := os.Getenv("CAIRN_TEST_OLD_FIRECRACKER")
	if named == "" {
		t.Fatal("give make OLD_FIRECRACKER: an older release's binary, with its jailer beside it")
	}
	install := func(binary, jailer string, err error) []byte {
		if err != nil {
			t.Fatal(err)
		}
		for name, from := range map[string]string{"firecracker": binary, "jailer": jailer} {
			if err := renameio.WriteFile(filepath.Join(packaged, name), testhost.Must(os.ReadFile(from))(t), 0o755); err != nil {
				t.Fatal(err)
			}
		}
		return testhost.Must(os.ReadFile(binary))(t)
	}
	oldProgram := install(hostsetup.FindKept(ctx, named))
	flags := []string{"--firecracker", filepath.Join(packaged, "firecracker"), "--jailer", filepath.Join(packaged, "jailer")}
	h := testhost.Start(t, flags...)
	restart := func(more ...string) {
		h.Flags = slices.Concat(flags, more)
		h.Restart(t)
	}
	runningOld := func() (count int) {
		for _, pid := range h.VMMs() {
			// A spare may be on its way in or out.
			if program, _ := os.ReadFile(fmt.Sprintf("/proc/%d/exe", pid)); bytes.Equal(program, oldProgram) {
				count++
			}
		}
		return count
	}
	old, template := testhost.Must(h.Client.Info(ctx))(t).VMMVersion, h.Small(t)
	source := h.Session(t, api.SessionCreate{TemplateID: template.ID})
	h.Sh(t, source, "echo in memory > /dev/shm/note")
	before := h.Checkpoint(t, source)

	install(hostsetup.ToolsFromEnv().FindJailed(ctx))
	contains(t, h.Doctor(t, 0, slices.Concat(flags, []string{"--upgrade"})...), "keeps: "+old, "strands nothing")
	restart("--spare-vms", "1")
	self := testhost.Must(h.Client.Hosts(ctx))(t)[0]
	if self.VMMVersion == old || !slices.Equal(self.KeptVersions, []string{old}) {
		t.Fatalf("after the upgrade from %s, the host is %+v", old, self)
	}
	adopted := h.Checkpoint(t, source)
	equal(t, "the version of an adopted VM's checkpoint", recorded(t, h, adopted.ID).VMMVersion, old)
	testhost.Eventually(t, "there is a spare", func() bool { return len(h.VMMs()) == 2 })
	fork := h.Fork(t, before)
	equal(t, "the fork's memory", h.Sh(t, fork, "cat /dev/shm/note"), "in memory")
	equal(t, "VMs of the old version", runningOld(), 2)
	again := h.Checkpoint(t, fork)
	equal(t, "the version of the fork's checkpoint", recorded(t, h, again.ID).VMMVersion, old)
	purge(t, h, source, fork)

	testhost.Must(h.Client.Checkpoints.Update(ctx, again.ID, api.CheckpointUpdate{Warm: new(1)}))(t)
	h.AwaitReady(t, again.ID, 1)
	equal(t, "waiting VMs of the old version", runningOld(), 1)
	testhost.Must(h.Client.Checkpoints.Update(ctx, again.ID, api.CheckpointUpdate{Warm: new(0)}))(t)

	fresh := h.Template(t, "fresh", testhost.Small.Spec)
	equal(t, "the version of a new template", recorded(t, h, fresh.ID).VMMVersion, self.VMMVersion)
	warning := h.Doctor(t, 3, slices.Concat(flags, []string{"--upgrade", "--drop-firecracker", old})...)
	contains(t, warning, "checkpoints: 3, templates: 1, sessions: 0", before.ID, template.ID, "--from-disk")
	equal(t, "the warning names the new template", strings.Contains(warning, fresh.ID), false)

	restart("--drop-firecracker", old)
	_, err := h.Client.Sessions.Create(ctx, api.SessionCreate{CheckpointID: before.ID})
	refused(t, err, api.CodeIncompatible, "taken by firecracker "+old, "--keep-firecracker", "--from-disk")
	testhost.Eventually(t, "hostd says that the old version is needed", func() bool { return strings.Contains(h.Log(), "is still needed") })
	kept := filepath.Join(h.DataDir, "firecracker", old)
	testhost.Must(os.Stat(kept))(t)

	for _, c := range []*api.Checkpoint{again, adopted, before} {
		if err := h.Client.Checkpoints.Purge(ctx, c.ID); err != nil {
			t.Fatal(err)
		}
	}
	if err := h.Client.Templates.Delete(ctx, template.ID); err != nil {
		t.Fatal(err)
	}
	restart("--drop-firecracker", old)
	testhost.Eventually(t, "the old version is deleted", func() bool {
		_, err := os.Stat(kept)
		return os.IsNotExist(err)
	})
	restart("--keep-firecracker", named)
	equal(t, "the versions given by a flag", fmt.Sprint(testhost.Must(h.Client.Hosts(ctx))(t)[0].KeptVersions), "["+old+"]")
}
