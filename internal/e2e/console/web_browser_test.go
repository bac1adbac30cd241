package console

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// The steps are in testdata/browse.cjs. This checks what came of them. It decides all that
// waits in the scene, so this file is named to come after the others.
func TestAPersonDoesItAllInABrowser(t *testing.T) {
	sc, ctx := inScene(t), t.Context()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v: run `tools/setup/need chromium`", err)
	}
	given := testhost.Must(json.Marshal(map[string]any{
		"scene": sc, "origin": sc.origin, "markup": markup, "chromium": chromium, "patience": testhost.Patience.Milliseconds(),
		"cairn": sc.Bin("cairn"), "endpoint": sc.Endpoint, "emptyToken": sc.token(t, "empty", api.RoleWrite).Secret,
	}))(t)
	node := exec.CommandContext(ctx, "node", "testdata/browse.cjs")
	node.Env = append(os.Environ(), "NODE_PATH="+testhost.NodeModules(t, "testdata"), "GIVEN="+string(given))
	if out, err := node.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}

	doubt := testhost.Must(sc.Client.Action(ctx, sc.Doubt))(t)
	if r := doubt.Resolution; r == nil || !r.Happened || r.Reason != "the carrier has it" || !strings.HasPrefix(r.By, "user:") {
		t.Errorf("the doubt's resolution is %+v", r)
	}
	for path, want := range map[string]int{"/v1/refunds": 1, "/v1/orders": 1, "/v1/shipments": 1, "/v1/charges": 1} {
		if got, _ := sc.received.Load(path); got != want {
			t.Errorf("%s was sent %v times, want %d", path, got, want)
		}
	}
	lost := testhost.Must(sc.Client.Proposals(ctx, api.ProposalFilter{Session: sc.Loser}))(t)[0]
	email := testhost.Must(sc.Client.Proposal(ctx, sc.Email))(t)
	if got := fmt.Sprintf("%s, %s: %s", lost.State, email.State, email.Reason); got != "rejected, rejected: not yet" {
		t.Errorf("the sibling's order and the email are %s", got)
	}
	events := testhost.Must(sc.Client.Events(ctx, api.EventFilter{Object: sc.Retry}))(t)
	for _, want := range []string{"session.waived", "session.rolled_back"} {
		if !slices.ContainsFunc(events, func(e api.Event) bool { return e.Type == want }) {
			t.Errorf("there is no event %s among %+v", want, events)
		}
	}
}
