package testhost

import (
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Crash has a guest with BusyBox reset itself, and waits until that is noticed.
func (h *Host) Crash(t testing.TB, s *api.Session) {
	t.Helper()
	// The guest may be gone before it has answered.
	_, _ = h.Client.StartCommand(t.Context(), s.ID, api.CommandCreate{Command: []string{"busybox", "reboot", "-f"}, Detach: true})
	Eventually(t, "the session has crashed", func() bool {
		return Must(h.Client.Sessions.Get(t.Context(), s.ID))(t).State == api.SessionCrashed
	})
}
