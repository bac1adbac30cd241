//go:build long

package vms

import (
	"os"
	"os/exec"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// fromQEMU returns the path of the archive that takes a data directory from one of these tests to
// the other. The first runs outside the KVM host, where QEMU would be emulated twice over.
func fromQEMU(t *testing.T) string {
	t.Helper()
	path := os.Getenv("CAIRN_TEST_FROM_QEMU")
	if path == "" {
		t.Fatal("run this with `make test-firecracker-long`")
	}
	return path
}

func runTar(t *testing.T, args ...string) {
	t.Helper()
	if out, err := exec.Command("tar", args...).CombinedOutput(); err != nil {
		t.Fatalf("tar %q: %v\n%s", args, err, out)
	}
}

func TestQEMULeavesACheckpointForFirecracker(t *testing.T) {
	archive, h := fromQEMU(t), testhost.Start(t)
	policy, _ := tillPolicy(t, h)
	s := testhost.Must(h.Client.Sessions.Create(t.Context(), api.SessionCreate{TemplateID: h.Small(t).ID, PolicyID: policy}))(t)
	s = testhost.Must(h.Client.WaitSession(t.Context(), s.ID))(t)
	equal(t, "the checkpoint's VMM", workThenCheckpoint(t, h, s).VMM, "qemu")
	h.Desire(t, s, api.DesiredSuspended)
	if err := h.Shutdown(); err != nil {
		t.Fatal(err)
	}
	runTar(t, "--create", "--sparse", "--file", archive, "--directory", h.DataDir, "host.json", "cluster.key", "etcd", "store")
}

func TestFirecrackerBootsTheDiskOfACheckpointFromQEMU(t *testing.T) {
	needFirecracker(t)
	ctx, h := t.Context(), testhost.New(t)
	if err := os.MkdirAll(h.DataDir, 0o700); err != nil {
		t.Fatal(err)
	}
	runTar(t, "--extract", "--file", fromQEMU(t), "--directory", h.DataDir)
	h.Restart(t)
	c, source := &testhost.Must(h.Client.Checkpoints.List(ctx))(t)[0], &testhost.Must(h.Client.Sessions.List(ctx))(t)[0]
	if err := h.Client.Templates.Delete(ctx, c.TemplateID); err != nil {
		t.Fatal(err)
	}
	policy, payments := tillPolicy(t, h)

	_, err := h.Client.Sessions.Create(ctx, api.SessionCreate{CheckpointID: c.ID})
	refused(t, err, api.CodeIncompatible, "taken by qemu", "--from-disk")
	fork := h.Session(t, api.SessionCreate{CheckpointID: c.ID, FromDisk: true, PolicyID: policy})
	bootedSafely(t, h, fork)
	again := h.Checkpoint(t, fork)
	equal(t, "the VMM of the fork's checkpoint", again.VMM, "firecracker")
	purge(t, h, fork)
	equal(t, "a file in a restore of that", h.Sh(t, h.Fork(t, again), "cat /unsynced"), "kept")

	// The suspended source is stranded too, and is opened in place.
	restore := testhost.Must(h.Client.Restore(ctx, source.ID, api.RestoreCreate{CheckpointID: h.Checkpoint(t, source).ID, FromDisk: true}))(t)
	equal(t, "actions not undone", restore.ActionsNotUndoneCount, 1)
	testhost.Must(h.Client.Sessions.Update(ctx, source.ID, api.SessionUpdate{PolicyID: policy, DesiredState: new(api.DesiredActive)}))(t)
	bootedSafely(t, h, source)
	equal(t, "payments since the move", payments.Load(), 0)
}
