package terraform

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// ruinChunks flips a bit in every chunk of an unencrypted store, and spares the trees that list them.
func ruinChunks(t *testing.T, h *testhost.Host) (ruined int) {
	const footerSize, entrySize = 40, 40
	decoder := testhost.Must(zstd.NewReader(nil))(t)
	defer decoder.Close()
	for _, pack := range packs(t, h) {
		data := testhost.Must(os.ReadFile(pack))(t)
		footer := len(data) - footerSize
		blobs := int(binary.LittleEndian.Uint32(data[footer+20:]))
		for entry := range slices.Chunk(data[footer-blobs*entrySize:footer], entrySize) {
			blob := data[binary.LittleEndian.Uint32(entry[32:]):][:binary.LittleEndian.Uint32(entry[36:])]
			if len(testhost.Must(decoder.DecodeAll(blob, nil))(t)) == store.ChunkSize {
				blob[0] ^= 1
				ruined++
			}
		}
		must(t, os.WriteFile(pack, data, 0o600))
	}
	return ruined
}

// planOverCheckpoints ruins every chunk. The store marks each bad one that
// anybody reads, so a plan that leaves no mark has read none.
func planOverCheckpoints(t *testing.T, count, distinct int) {
	h := testhost.StartUnencrypted(t, "--scrub-interval", "0")
	w := newWorkspace(t, h)
	s := h.Session(t, api.SessionCreate{TemplateID: small(t, h).ID})
	sources := []string{s.ID}
	for range distinct - 1 {
		h.Sh(t, s, "head -c 100000 /dev/urandom | tee /dev/shm/data >> /data")
		sources = append(sources, h.Session(t, api.SessionCreate{CheckpointID: h.Checkpoint(t, s).ID, DesiredState: api.DesiredSuspended}).ID)
	}
	testhost.Must(h.Client.Sessions.Update(t.Context(), s.ID, api.SessionUpdate{IdleTimeout: new(api.Duration("1s"))}))(t)
	idle := awaitState(t, h, s.ID, api.SessionIdle)
	w.configure(`
resource "cairn_checkpoint" "c" {
  count      = %d
  session_id = element(%s, count.index)
  verify     = "quick"
}
output "distinct" { value = length(distinct(cairn_checkpoint.c[*].digest)) }`, count, testhost.Must(json.Marshal(sources))(t))
	w.run(0, apply(), fmt.Sprintf("%d added", count), fmt.Sprintf("distinct = %d", distinct))

	// Shutting down empties the caches of hostd and the pager.
	must(t, h.Shutdown())
	t.Logf("ruined %d chunks", ruinChunks(t, h))
	h.Restart(t)
	w.planIsEmpty()
	marks := func() int { return len(testhost.Must(os.ReadDir(filepath.Join(h.DataDir, "store/damaged")))(t)) }
	if marks() > 0 {
		t.Errorf("the plan read %d chunks", marks())
	}
	if now := session(t, h, s.ID); now.State != api.SessionIdle || now.Epoch != idle.Epoch || len(h.VMMs()) > 0 {
		t.Errorf("the plan woke a session: %+v, VMMs %v", now, h.VMMs())
	}
	one := testhost.Must(h.Client.Checkpoints.List(t.Context()))(t)[0]
	if found := testhost.Must(h.Client.Verify(t.Context(), one.ID, api.VerifyFull))(t); found.Integrity != api.IntegrityCorrupt || marks() == 0 {
		t.Errorf("a check that does read chunks found %+v, and left %d marks", found, marks())
	}
}

func fanOut(t *testing.T, h *testhost.Host, from, to int) {
	c, w := h.Checkpoint(t, dormant(t, h)), newWorkspace(t, h)
	scale := func(count int, summary string) (running []string) {
		w.configure(`
resource "cairn_fork" "f" {
  count         = %d
  name          = "fan-${count.index}"
  checkpoint_id = %q
  on_destroy    = "purge"
}`, count, c.ID)
		w.run(0, apply("-parallelism=50"), summary)
		for _, s := range testhost.Must(h.Client.Sessions.List(t.Context()))(t) {
			if s.CheckpointID == c.ID && s.State == api.SessionRunning {
				running = append(running, s.ExecutionID)
			}
		}
		if len(running) != count {
			t.Fatalf("%d forks run, want %d", len(running), count)
		}
		return running
	}
	before := scale(from, fmt.Sprintf("%d added, 0 changed, 0 destroyed", from))
	for _, execution := range scale(to, fmt.Sprintf("0 added, 0 changed, %d destroyed", from-to)) {
		if !slices.Contains(before, execution) {
			t.Errorf("a fork was restarted, as %s", execution)
		}
	}
	if name := h.Sh(t, session(t, h, "fan-0"), "hostname"); name != "fan-0" {
		t.Errorf("the first fork answers as %q", name)
	}
	w.run(0, apply("-destroy", "-parallelism=50"))
}

func TestAQuickPlanReadsNoChunkAndWakesNoSession(t *testing.T) {
	t.Parallel()
	planOverCheckpoints(t, 20, 3)
}

func TestScalingForksDownDeletesOnlyTheSurplus(t *testing.T) { fanOut(t, shared(t), 3, 1) }
