package console_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

// browserScripts is shared with the tests that have a hostd, whose jobs would act on invented sessions.
const browserScripts = "../e2e/console/testdata"

func (c *crowd) fork(of *catalog.Checkpoint, name string, state api.SessionState, troubles ...catalog.Trouble) *catalog.Session {
	return must(c.Catalog.Sessions.Create(c.t.Context(), &catalog.Session{
		Meta: c.Catalog.Sessions.NewMeta(c.project, api.Naming{Name: name}), TemplateID: c.template, CheckpointID: of.ID,
		LedgerID: c.ledgerID, FamilyID: of.FamilyID, State: state, Troubles: troubles,
	}, catalog.Request{}))
}

// forks makes n, none of which needs attention.
func (c *crowd) forks(of *catalog.Checkpoint, prefix string, n int) {
	states := []api.SessionState{api.SessionRunning, api.SessionIdle, api.SessionSuspended, api.SessionRunning, api.SessionSuspended}
	var made atomic.Int64
	many(n, func() {
		i := int(made.Add(1))
		c.fork(of, fmt.Sprint(prefix, "-", i), states[i%len(states)])
	})
}

func TestLineageOfAThousandForksIsReadableInABrowser(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: run `tools/setup/need chromium`", err)
	}
	c := newCrowd(t, 5, 1)
	root := c.fork(&catalog.Checkpoint{FamilyID: api.NewID("fam")}, "solver", api.SessionRunning)
	ready := c.checkpoint(root, "ready", false)
	c.forks(ready, "attempt", 990)

	// Ten more make 1,000. They are the newest, which paging would reach last.
	var needy []string
	for i := range 7 {
		needy = append(needy, c.fork(ready, fmt.Sprint("attempt-", 991+i), api.SessionCrashed).ID)
	}
	doubter := c.fork(ready, "attempt-998", api.SessionRunning)
	gatewaytest.Check(c.ledger.InventActions(t.Context(), doubter, 1, api.ActionInDoubt))
	halfway := c.checkpoint(c.fork(ready, "attempt-999", api.SessionRunning), "halfway", false)
	c.forks(halfway, "refined", 40)
	nearly := c.checkpoint(c.fork(halfway, "refined-41", api.SessionIdle), "nearly", false)
	c.forks(nearly, "final", 2)
	troubled := c.fork(nearly, "final-3", api.SessionRunning, catalog.Trouble{Code: api.TroubleDiskFull})
	quiet := c.checkpoint(c.fork(ready, "attempt-1000", api.SessionSuspended), "set-aside", false)

	given := must(json.Marshal(map[string]any{
		"origin": strings.TrimSuffix(c.url, api.ConsolePath), "chromium": chromium, "patience": testhost.Patience.Milliseconds(),
		"token": c.token, "root": root.ID, "quiet": quiet.ID, "needy": append(needy, doubter.ID, troubled.ID),
	}))
	node := exec.CommandContext(t.Context(), "node", browserScripts+"/lineage.cjs")
	node.Env = append(os.Environ(), "NODE_PATH="+testhost.NodeModules(t, browserScripts), "GIVEN="+string(given))
	if out, err := node.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
