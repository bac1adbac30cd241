//go:build long

package vms

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongATemplateAndARunningSessionBootFromTheirDisks(t *testing.T) {
	h, template := workload(t)
	s := h.Session(t, api.SessionCreate{TemplateID: template.ID, FromDisk: true})
	equal(t, "the template's file, and no on_restore", h.Sh(t, s, "cat /set-up; ls /dev/shm/seen-by-hook 2>/dev/null; true"), "from the template")
	h.Sh(t, s, ask("/token"))
	h.Sh(t, s, "touch /dev/shm/memory; echo kept > /unsynced")

	forks := testhost.Must(h.Client.Fork(t.Context(), s.ID, api.ForkCreate{SessionCreate: api.SessionCreate{FromDisk: true}}))(t)
	fork := &forks.Sessions[0]
	t.Cleanup(func() { _ = h.Client.Sessions.Purge(context.Background(), fork.ID) })
	testhost.Must(h.Client.WaitSession(t.Context(), fork.ID))(t)
	const left = "cat /unsynced; ls /dev/shm/memory 2>/dev/null; true"
	equal(t, "what the fork has", h.Sh(t, fork, left), "kept")
	equal(t, "what its source has", h.Sh(t, s, left), "kept\n/dev/shm/memory")
}

// It has a hostd of its own, since the store remembers damage.
func TestLongACheckpointWithDamagedMemoryOpensFromItsDisk(t *testing.T) {
	ctx, h := t.Context(), testhost.StartWith(t, testhost.Builtin)
	packs := func() []string {
		return testhost.Must(filepath.Glob(filepath.Join(h.DataDir, "store/packs/*.pack")))(t)
	}
	s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID})
	h.Sh(t, s, "echo kept > /unsynced; head -c 8000000 /dev/urandom > /dev/shm/data")
	earlier := packs()
	c := testhost.Must(h.Client.Checkpoints.Create(ctx, api.CheckpointCreate{SessionID: h.Desire(t, s, api.DesiredSuspended).ID}))(t)

	// Nearly all of the largest new pack is that random memory.
	var largest string
	var content []byte
	for _, pack := range packs() {
		if data := testhost.Must(os.ReadFile(pack))(t); !slices.Contains(earlier, pack) && len(data) > len(content) {
			largest, content = pack, data
		}
	}
	content[len(content)/2] ^= 1
	if err := os.WriteFile(largest, content, 0o600); err != nil {
		t.Fatal(err)
	}
	equal(t, "integrity", testhost.Must(h.Client.Verify(ctx, c.ID, api.VerifyFull))(t).Integrity, api.IntegrityCorrupt)

	_, err := h.Client.Restore(ctx, s.ID, api.RestoreCreate{CheckpointID: c.ID})
	refused(t, err, api.CodeDamaged, "its memory", "--from-disk")
	testhost.Must(h.Client.Restore(ctx, s.ID, api.RestoreCreate{CheckpointID: c.ID, FromDisk: true}))(t)
	h.Desire(t, s, api.DesiredActive)
	equal(t, "what is left", h.Sh(t, s, "cat /unsynced; ls /dev/shm/data 2>/dev/null; true"), "kept")
}
