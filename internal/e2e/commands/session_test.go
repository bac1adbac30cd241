package commands

import (
	"maps"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestASessionsWholeLife(t *testing.T) {
	c := newTerminal(t)
	template := c.Builtin(t)
	policy := *c.Policy(t, map[string]api.EgressRule{"docs": {Host: "docs.example.com"}})
	c.expect(0, "template list", template.Name, "256 MiB")
	c.expect(0, "template show "+template.Name, template.Digest)
	c.expect(0, "policy list", "docs.example.com")
	c.expect(0, "policy show "+policy, "egress.docs.host")

	created := asJSON[api.Session](c, "session create first --label a=1 --label b=2 --metadata task=x --template "+template.Name+" --policy "+policy)
	if created.State != api.SessionRunning || created.PolicyID != policy {
		t.Fatalf("created %+v", created)
	}
	c.expect(1, "session create first --template "+template.Name, "first")
	c.expect(0, "exec first -- cat /run/cairn/identity.json", `"task":"x"`)

	updated := asJSON[api.Session](c, "session update first --name life --policy= --remove-label a --label c=3")
	if updated.Name != "life" || updated.PolicyID != "" || !maps.Equal(updated.Labels, map[string]string{"b": "2", "c": "3"}) {
		t.Errorf("updated to %+v", updated)
	}
	if labels := asJSON[api.Session](c, "session update life --remove-label b --remove-label c").Labels; len(labels) > 0 {
		t.Errorf("labels %v remain", labels)
	}

	c.expect(0, "exec life -- touch /dev/shm/kept")
	c.expect(0, "session suspend life", "is suspended")
	c.expect(0, "session list", "suspended", template.Name)
	c.expect(125, "exec life -- true", "suspended")
	c.expect(0, "session resume life", "is running")
	c.expect(0, "exec life -- ls /dev/shm/kept")

	c.expect(1, "session delete nobody life", "nobody", "Deleted session life")
	c.expect(1, "session show life")
	if trash := asJSON[[]api.Checkpoint](c, "checkpoint list --deleted --session "+created.ID); len(trash) != 1 {
		t.Errorf("the trash holds %+v, want the last checkpoint", trash)
	}
}

func TestCheckpointsAreForkedTrashedAndKept(t *testing.T) {
	c := newTerminal(t)
	c.Sh(t, c.session("source", nil), "echo remembered > /dev/shm/note")
	golden := asJSON[api.Checkpoint](c, "checkpoint create source --name golden")
	c.expect(0, "checkpoint verify golden", "is ok (full")

	forks := asJSON[[]api.Session](c, "fork golden --name try --count 2 --ledger-mode independent")
	if len(forks) != 2 || forks[1].Name != "try-2" || forks[0].FamilyID == forks[1].FamilyID {
		t.Fatalf("forked %+v", forks)
	}
	c.expect(0, "exec try-2 -- cat /dev/shm/note", "remembered")
	c.expect(0, "session delete --purge try-1")
	c.expect(1, "fork golden --name try --count 3", "1 of the 3 forks started", "try-2")
	c.expect(0, "session delete --purge try-1 try-2")

	c.expect(0, "checkpoint delete golden", "trash")
	c.expect(2, "checkpoint verify "+golden.ID, "is deleted")
	c.expect(0, "checkpoint undelete golden", golden.ID)

	c.expect(0, "checkpoint create source")
	latest := asJSON[api.Checkpoint](c, "checkpoint create source --keep 1")
	if kept := asJSON[[]api.Checkpoint](c, "checkpoint list --session source"); len(kept) != 2 || kept[0].ID != golden.ID || kept[1].ID != latest.ID {
		t.Errorf("kept %+v, want the named one and then the latest", kept)
	}
	c.expect(0, "checkpoint delete --purge golden")
	c.expect(1, "checkpoint show "+golden.ID)
}

func TestSecretSetCreatesThenRotatesAndNeverPrints(t *testing.T) {
	c := newTerminal(t)
	var printed string
	for _, args := range []string{"secret set key --expires 1h", "secret set key"} {
		stdout, stderr, code := c.run("\ufeffhunter2"+args+"\r\n", strings.Fields(args)...)
		if code != 0 {
			t.Fatalf("cairn %s: %s", args, stderr)
		}
		printed += stdout + stderr
	}
	if secret := testhost.Must(c.Client.Secrets.Get(t.Context(), "key"))(t); secret.Revision != 2 || secret.ExpiresAt.IsZero() {
		t.Errorf("got %+v, want revision 2 with its expiry kept", secret)
	}
	lookalike := testhost.Must(c.Client.Secrets.Get(t.Context(), "key"))(t).ID[:8]
	if stdout, stderr, _ := c.run("other", "secret", "set", lookalike); !strings.Contains(stdout, "Secret "+lookalike+" (") {
		t.Errorf("a name that begins another's ID did not make a new secret: %s%s", stdout, stderr)
	}
	printed += c.expect(0, "secret list", "key") + c.expect(0, "secret show key --json")
	if strings.Contains(printed, "hunter2") {
		t.Errorf("the value was printed:\n%s", printed)
	}
}
