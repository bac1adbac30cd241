//go:build long

package terraform

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestLongAQuickPlanOver200CheckpointsReadsNoChunkAndWakesNoSession(t *testing.T) {
	planOverCheckpoints(t, 200, 20)
}

func TestLongFiftyForksAtOnceScaleDownToTwenty(t *testing.T) { fanOut(t, testhost.Start(t), 50, 20) }

// This one needs a hostd of its own, and so a build.
func TestLongASessionStoppedByAShutdownIsResumedByApply(t *testing.T) {
	h := testhost.Start(t)
	w := newWorkspace(t, h)
	w.configure("resource \"cairn_session\" \"s\" {\n name = \"stopped\"\n template_id = %q\n}", small(t, h).ID)
	w.run(0, apply())
	h.Sh(t, session(t, h, "stopped"), "echo kept > /dev/shm/note")
	must(t, h.Shutdown())
	h.Restart(t)
	w.planShows(`"suspended" -> "active"`)
	w.run(0, apply(), "0 added, 1 changed, 0 destroyed")
	if len(h.VMMs()) != 1 {
		t.Errorf("the VMMs are %v after apply", h.VMMs())
	}
	if note := h.Sh(t, session(t, h, "stopped"), "cat /dev/shm/note"); note != "kept" {
		t.Errorf("the note is %q", note)
	}
	w.planIsEmpty()
}
