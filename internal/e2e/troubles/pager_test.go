package troubles

import (
	"syscall"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestHungPagerIsShownAndReplacedAndSessionsStillEnd(t *testing.T) {
	h := testhost.Shared(t)
	deleted, purged, bystander := start(t, h), start(t, h), start(t, h)
	signalPager(t, h, syscall.SIGSTOP)
	// Their VMMs come to wait for the pager.
	unleash(t, h, deleted, "echo more > /more; sync")
	unleash(t, h, purged, "echo more > /more; sync")
	awaitTrouble(t, h, bystander, api.TroublePagerHung)
	together(t, map[string]func(*testing.T){
		"delete": func(t *testing.T) { byDelete(t, h, deleted) },
		"purge":  func(t *testing.T) { check(t, h.Client.Sessions.Purge(t.Context(), purged.ID)) },
	})
	awaitNoTrace(t, h, deleted)
	awaitNoTrace(t, h, purged)
	awaitState(t, h, bystander, api.SessionCrashed)
	if left := latest(t, h, bystander).Troubles; len(left) > 0 {
		t.Errorf("a crashed session shows %v", left)
	}
	hasDiskNote(t, h, h.Fork(t, trashed(t, h, deleted)))
}
