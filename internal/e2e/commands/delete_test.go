package commands

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestDeletingSaysWhatIsLeft(t *testing.T) {
	c := newTerminal(t)
	create := "session create --template " + c.Builtin(t).ID
	c.expect(0, create+" fleeting --on-destroy purge")
	c.expect(0, "session suspend fleeting")
	testhost.Must(c.Client.Checkpoints.Create(t.Context(), api.CheckpointCreate{
		Naming: api.Naming{Name: "scrap"}, SessionID: "fleeting", Care: api.Care{OnDestroy: api.OnDestroyPurge},
	}))(t)
	c.expect(0, "checkpoint delete scrap", "Purged checkpoint scrap", "on_destroy")

	kept := asJSON[api.Checkpoint](c, "checkpoint create fleeting --name fleeting")
	c.expect(0, "fork fleeting --name lapsed")
	c.expect(0, "checkpoint delete "+kept.ID[:12], "Deleted checkpoint fleeting", "in the trash until")
	c.expect(0, "checkpoint delete "+kept.ID, "already in the trash")
	if out := c.expect(0, "session delete fleeting", "Purged session fleeting", "on_destroy"); strings.Contains(out, "until") {
		t.Errorf("a purged session is said to be in the trash: %s", out)
	}
	c.expect(0, "checkpoint undelete "+kept.ID[:12], kept.ID)

	c.expect(0, "session update lapsed --ttl 1s")
	var lapsed *api.Session
	testhost.Eventually(t, "the session expires", func() bool {
		lapsed = testhost.Must(c.Client.Sessions.Get(t.Context(), "lapsed"))(t)
		return lapsed.State == api.SessionExpired
	})
	last := asJSON[[]api.Checkpoint](c, "checkpoint list --deleted --session "+lapsed.ID[:12])[0]
	c.expect(0, "session delete --purge lapsed", "had already expired", last.ID, "in the trash until")
}
