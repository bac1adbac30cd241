package console

import (
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestSessionsPageSaysHowItIsAndWasRecovered(t *testing.T) {
	now := time.Now()
	page := drawTab(t, "session", &api.Session{
		Protection: api.Protection{CheckpointEvery: "30s", Recovery: api.RecoveryAutomatic}, RecoveryPointAt: now,
		LastRecovery: &api.LastRecovery{Cause: api.LossHost, NoticedAt: now, RecoveredAt: now, From: api.FromCheckpoint, LostMillis: 1500},
		Troubles:     []api.Trouble{{Detail: "no point could be taken", Since: now}},
	}, overview{Checkpoints: &api.Page[api.Checkpoint]{}})
	for _, want := range []string{"again automatically", "Every 30s", "Newest point", "host lost", "From its checkpoint", "at most 1.5s", "no point could"} {
		if !strings.Contains(page, want) {
			t.Errorf("%q is missing from:\n%s", want, page)
		}
	}
}
