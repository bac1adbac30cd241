package sessions

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

func TestRecordAndVMAgreeAfterAWriteTimesOut(t *testing.T) {
	h := testhost.StartWith(t, testhost.Builtin)
	// timeOut returns a running session, for which the next write at each point will time out.
	timeOut := func(t *testing.T, points ...string) *api.Session {
		s := h.Session(t, api.SessionCreate{TemplateID: h.Builtin(t).ID})
		h.Sh(t, s, "echo kept > /dev/shm/note")
		h.Env = []string{failpoint.Env + "=" + strings.Join(points, ",")}
		h.Restart(t)
		return s
	}
	refused := func(event session.Event) string { return session.PointRefused + string(event) }
	unanswered := func(event session.Event) string { return session.PointUnanswered + string(event) }
	update := func(t *testing.T, s *api.Session, update api.SessionUpdate) {
		testhost.Must(h.Client.Sessions.Update(t.Context(), s.ID, update))(t)
	}
	awaitNoVM := func(t *testing.T) {
		testhost.Eventually(t, "the VM has ended", func() bool { return len(h.VMMs()) == 0 })
	}

	for name, point := range map[string]string{"a pause that landed": unanswered(session.Pause), "a pause that did not": refused(session.Pause)} {
		t.Run(name, func(t *testing.T) {
			s := timeOut(t, point)
			update(t, s, api.SessionUpdate{IdleTimeout: new(api.Duration("1s"))})
			awaitState(t, h, s, api.SessionIdle)
			awaitNoVM(t)
			if ranOn := strings.Contains(h.Log(), s.Name+`\" could not be suspended, and runs on`); ranOn != (point == refused(session.Pause)) {
				t.Errorf("it ran on after the time-out: %t", ranOn)
			}
			if note := h.Sh(t, s, "cat /dev/shm/note"); note != "kept" {
				t.Errorf("the note in its memory is %q", note)
			}
		})
	}
	t.Run("a crash", func(t *testing.T) {
		s := timeOut(t, refused(session.Crash))
		h.KillVMMs(t)
		awaitState(t, h, s, api.SessionCrashed)
	})
	t.Run("an expiry", func(t *testing.T) {
		s := timeOut(t, unanswered(session.Expire))
		update(t, s, api.SessionUpdate{TTL: new(api.Duration("1s"))})
		awaitState(t, h, s, api.SessionExpired)
		awaitNoVM(t)
	})
}

func TestRepeatedRollbackStartsTheSessionOrSaysWhyNot(t *testing.T) {
	h := testhost.Shared(t)
	spec := testhost.Builtin.Spec
	spec.OnRestore = []string{"sh", "-c", "[ ! -e /broken ]"}
	s := h.Session(t, api.SessionCreate{TemplateID: h.Template(t, "fussy", spec).ID})
	good := h.Checkpoint(t, s)
	h.Sh(t, s, "touch /broken")
	bad := h.Checkpoint(t, s)
	rollBack := func(c *api.Checkpoint) error {
		_, err := h.Client.Restore(t.Context(), s.ID, api.RestoreCreate{CheckpointID: c.ID, RequestID: c.ID, Discard: true})
		return err
	}
	for try := range 2 {
		if err := rollBack(bad); !api.HasCode(err, api.CodeGuestFailed) {
			t.Errorf("try %d: %v", try+1, err)
		}
	}
	if err := rollBack(good); err != nil {
		t.Fatal(err)
	}
	// One that has been done starts nothing again.
	h.Crash(t, s)
	if err := rollBack(good); err != nil || current(t, h, s).State != api.SessionCrashed {
		t.Errorf("repeating it: %v, and the session is %s", err, current(t, h, s).State)
	}
}
