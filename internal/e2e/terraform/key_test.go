package terraform

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func TestAMissingKeyIsAnErrorAndReplacesNothing(t *testing.T) {
	t.Parallel()
	h := testhost.StartWith(t, testhost.Small, "--scrub-interval", "0")
	w := newWorkspace(t, h)
	w.configure("resource \"cairn_checkpoint\" \"c\" {\n name = \"golden\"\n session_id = %q\n on_damage = \"recapture\"\n}", dormant(t, h).ID)
	w.run(0, apply())
	golden := func() string { return testhost.Must(h.Client.Checkpoints.Get(t.Context(), "golden"))(t).ID }
	original, stored := golden(), packs(t, h)

	// hostd starts only if it has the newest key, so the one that goes is an older one.
	h.Stop(syscall.SIGTERM)
	dir, aside := filepath.Join(h.DataDir, "store"), t.TempDir()
	lost := testhost.Must(filepath.Glob(dir + "/keys/*.[ab]"))(t)
	must(t, testhost.Must(store.Open(dir, filepath.Join(h.DataDir, "cluster.key")))(t).AddDataKey(t.Context()))
	must(t, os.CopyFS(aside, os.DirFS(dir+"/keys")))
	for _, path := range lost {
		must(t, os.Remove(path))
	}
	h.Restart(t)

	if found, err := h.Client.Verify(t.Context(), original, api.VerifyQuick); !api.HasCode(err, api.CodeStoreKey) {
		t.Fatalf("got %+v, %v", found, err)
	}
	w.run(1, apply(), "a key of the store is unavailable", "from a backup")
	if golden() != original || !slices.Equal(packs(t, h), stored) {
		t.Fatalf("the checkpoint went from %s to %s, and the packs from %v to %v", original, golden(), stored, packs(t, h))
	}
	for _, path := range lost {
		must(t, os.WriteFile(path, testhost.Must(os.ReadFile(filepath.Join(aside, filepath.Base(path))))(t), 0o600))
	}
	w.planIsEmpty()
}
