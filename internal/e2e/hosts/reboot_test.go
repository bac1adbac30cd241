package hosts

import (
	"fmt"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLoneHostRecoversItsAgentAfterARebootAndThePagersDeath(t *testing.T) {
	h := testhost.StartWith(t, testhost.Small)
	agent := h.StartAgent(t, h.Small(t), "1s")
	agent.Outlive(h, h, func() {
		h.PowerOff(t)
		h.Restart(t)
	})
	equal(t, "the cause", agent.Session.LastRecovery.Cause, api.LossReboot)
	agent.AwaitPoint(h)
	h.Sh(t, agent.Session, "echo synced > /file; sync")
	// The pager's death leaves the payment's sender alive, so none is kept in flight.
	old := agent.Session
	h.KillPager(t)
	testhost.Eventually(t, "it runs again", func() bool {
		agent.Session = latest(t, h, old)
		return agent.Session.State == api.SessionRunning && agent.Session.Epoch > old.Epoch
	})
	agent.AwaitPayments(h)
	agent.Audit(h)

	last := agent.Session.LastRecovery
	disk := testhost.Must(h.Client.Undelete(t.Context(), last.DiskCheckpointID))(t)
	check(t, h.Client.Sessions.Purge(t.Context(), old.ID))
	fork, payments := h.Session(t, api.SessionCreate{CheckpointID: disk.ID, LedgerMode: api.LedgerIndependent}), agent.Payments()
	equal(t, "the disk that it crashed with", h.Sh(t, fork, "cat /file"), "synced")
	equal(t, "a repeated payment's answer", h.Sh(t, fork, "wget -qO- --post-data x http://pay.test/0"), "paid 0")
	equal(t, "payments", agent.Payments(), payments)
	var told []api.Event
	testhost.Eventually(t, "both recoveries are events", func() bool {
		told = testhost.Must(h.Client.Events(t.Context(), api.EventFilter{Types: []string{"session.recovered"}}))(t)
		return len(told) == 2
	})
	data := told[1].Data
	equal(t, "the event", data["cause"]+" "+data["lost_ms"]+" "+data["disk_checkpoint_id"], fmt.Sprint("crash ", last.LostMillis, " ", disk.ID))
}
