package commands

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func TestFollowingEventsPrintsEachAsALineUntilItIsInterrupted(t *testing.T) {
	c := newTerminal(t)
	policy := *c.Policy(t, nil)
	follower := c.start("events", "--follow", "--json", "--object", policy)
	follower.await(`policy\.created.*\n`)
	c.Policy(t, nil) // its event is not about the object
	if err := c.Client.Policies.Delete(t.Context(), policy); err != nil {
		t.Fatal(err)
	}
	follower.await(`policy\.deleted.*\n`)
	follower.signal(os.Interrupt)
	follower.expectExit(0)

	var got []string
	for line := range strings.Lines(follower.output()) {
		var e api.Event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatalf("the line %q: %v", line, err)
		}
		got = append(got, e.Type+" "+e.ObjectID)
	}
	if want := []string{"policy.created " + policy, "policy.deleted " + policy}; !slices.Equal(got, want) {
		t.Errorf("it printed %q, want %q", got, want)
	}
}
