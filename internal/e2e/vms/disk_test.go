package vms

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// tillPolicy returns a policy that reaches a new service, and the count of the payments there.
func tillPolicy(t *testing.T, h *testhost.Host) (*string, *atomic.Int64) {
	payments := new(atomic.Int64)
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "payment ", payments.Add(1))
	}))
	t.Cleanup(service.Close)
	return h.Policy(t, map[string]api.EgressRule{"pay": {Host: "pay.test", ConnectTo: service.Listener.Addr().String()}}), payments
}

// payInvoice is a script that prints the answer, or the status of a refusal.
func payInvoice(invoice string) string {
	return "wget -qO- --post-data " + invoice + " http://pay.test/charges 2>&1 || true"
}

// workThenCheckpoint leaves a payment, a process, a file in memory and one that was not synced.
func workThenCheckpoint(t *testing.T, h *testhost.Host, s *api.Session) *api.Checkpoint {
	t.Helper()
	equal(t, "the first payment", h.Sh(t, s, payInvoice("A")), "payment 1")
	testhost.Must(h.Client.StartCommand(t.Context(), s.ID, api.CommandCreate{Command: []string{"sleep", "86400"}, Detach: true}))(t)
	h.Sh(t, s, "until pidof sleep; do :; done; touch /dev/shm/memory; echo kept > /unsynced")
	return h.Checkpoint(t, s)
}

// bootedSafely checks a session that has started from the disk of such a checkpoint.
func bootedSafely(t *testing.T, h *testhost.Host, s *api.Session) {
	t.Helper()
	equal(t, "what is left", h.Sh(t, s, "cat /unsynced; ls /dev/shm/memory 2>/dev/null; pidof sleep; true"), "kept")
	contains(t, h.Sh(t, s, "cat /run/cairn/identity.json"), s.ID)
	contains(t, h.Sh(t, s, payInvoice("B")), "428")
	equal(t, "the repeated payment", h.Sh(t, s, payInvoice("A")), "payment 1")
}

// The fork is independent, since nothing but its checkpoint's marks ties such a one to the payment.
func TestForkFromDiskKeepsFilesAndRepeatsNoPayment(t *testing.T) {
	h, template := workload(t)
	policy, payments := tillPolicy(t, h)
	c := workThenCheckpoint(t, h, h.Session(t, api.SessionCreate{TemplateID: template.ID, PolicyID: policy}))

	fork := h.Session(t, api.SessionCreate{CheckpointID: c.ID, FromDisk: true, LedgerMode: api.LedgerIndependent})
	equal(t, "from_disk", fork.FromDisk, true)
	h.Sh(t, fork, ask("/token")) // the workload has started again, and is ready
	bootedSafely(t, h, fork)
	equal(t, "payments", payments.Load(), 1)
}

func TestATemplateAndARunningSessionBootFromTheirDisks(t *testing.T) {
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
func TestACheckpointWithDamagedMemoryOpensFromItsDisk(t *testing.T) {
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
