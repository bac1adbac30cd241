package vms

import (
	"fmt"
	"net/http"
	"net/http/httptest"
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
