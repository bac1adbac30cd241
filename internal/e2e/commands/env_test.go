package commands

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestASessionsEnvironmentReachesCommandsAndForksButIsNotShown(t *testing.T) {
	c := newTerminal(t)
	shown := c.expect(0, "--json session create with-env -e KEY=hunter2 -e MODE=a --template "+c.Builtin(t).ID, "env_names", "KEY")
	shown += c.expect(0, "--json checkpoint create with-env --name with-env")
	c.expect(0, "session delete --purge with-env")
	shown += c.expect(0, "--json fork with-env --name env-fork -e MODE=forked")
	c.expect(0, "exec env-fork -- env", "KEY=hunter2", "MODE=forked")
	c.expect(0, "exec env-fork -e MODE=own -- env", "MODE=own")
	if strings.Contains(shown+c.Log(), "hunter2") {
		t.Error("a value was shown or logged")
	}
	if env := testhost.Must(c.Client.SessionEnv(t.Context(), "env-fork"))(t); fmt.Sprint(*env) != "{map[MODE:forked] map[KEY:hunter2 MODE:a]}" {
		t.Errorf("its environment is %v", *env)
	}
	c.expect(0, "session delete --purge env-fork")
	c.expect(0, "checkpoint delete --purge with-env")
}

func TestAProjectsDefaultPolicyIsKeptButNotAppliedToItsCreates(t *testing.T) {
	c := newTerminal(t)
	policy := *c.Policy(t, nil)
	c.expect(1, "project update --default-policy no-such-policy", "no-such-policy")
	c.expect(0, "project update --default-policy "+policy)
	c.expect(0, "project update --max-sessions 0", policy)
	if s := c.Session(t, api.SessionCreate{TemplateID: c.Builtin(t).ID, DesiredState: api.DesiredSuspended}); s.PolicyID != "" {
		t.Errorf("a session that named no policy has %s", s.PolicyID)
	}
	if p := asJSON[api.Project](c, "project update --default-policy="); p.DefaultPolicyID != "" {
		t.Errorf("the default is still %s", p.DefaultPolicyID)
	}
}
