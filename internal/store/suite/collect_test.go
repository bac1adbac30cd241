package suite

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func cairnGC(t *testing.T, h *testhost.Host, flags ...string) (report api.GCReport) {
	t.Helper()
	out, err := exec.Command(h.Bin("cairn"), append([]string{"--endpoint", h.Endpoint, "gc", "--json"}, flags...)...).CombinedOutput()
	if err != nil || json.Unmarshal(out, &report) != nil {
		t.Fatalf("cairn gc: %v\n%s", err, out)
	}
	return report
}

func packBytes(t *testing.T, store string) (size int64) {
	for _, path := range testhost.Must(filepath.Glob(store + "/packs/*"))(t) {
		size += testhost.Must(os.Stat(path))(t).Size()
	}
	return size
}

// Scenario H2.
func TestKeepingTheLastFiveCheckpointsGivesTheSpaceBack(t *testing.T) {
	const steps, kept, perStep = 10, 5, 2 * mib
	h := testhost.StartWith(t, testhost.Builtin)
	store, a := filepath.Join(h.DataDir, "store"), newAgent(t, h)
	for range steps {
		a.advance(kept)
	}
	before := packBytes(t, store)
	if estimate := cairnGC(t, h, "--dry-run"); packBytes(t, store) != before || estimate.FreedBytes == 0 {
		t.Errorf("a dry run reports %+v, and the store went from %d to %d bytes", estimate, before, packBytes(t, store))
	}
	report, after := cairnGC(t, h), packBytes(t, store)
	t.Logf("%+v", report)
	if before-after < (steps-kept)*perStep || report.CompactedPacks == 0 {
		t.Errorf("the store went from %d to %d bytes", before, after)
	}
	// The session's next capture would build on data that has moved.
	a.advance(kept)
	a.wantAllRestore(kept)
}
