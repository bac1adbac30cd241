package session

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// after returns the state that the events lead to from a session's creation.
func after(events ...Event) (catalog.Session, error) {
	var s catalog.Session
	for _, event := range events {
		s.Troubles = []catalog.Trouble{{Code: api.TroubleDiskFull}}
		if err := Apply(&s, event); err != nil {
			return s, err
		}
	}
	return s, nil
}

func TestEventsLeadToAStateWithItsHealthAndTroubles(t *testing.T) {
	for want, events := range map[string][]Event{
		"running ok 1":      {Create, Start, Serve, BeginSuspend, RunOn},
		"idle ok 0":         {Create, Serve, BeginSuspend, Pause},
		"crashed crashed 0": {Create, Serve, Crash},
		"starting ok 0":     {Create, Serve, Crash, Start},
		"expired expired 0": {CreateSuspended, Expire},
	} {
		s, err := after(events...)
		if got := fmt.Sprint(s.State, " ", s.Health, " ", len(s.Troubles)); err != nil || got != want {
			t.Errorf("%v: got %s (%v), want %s", events, got, err, want)
		}
	}
}

func TestSuspendedSessionRunsAgainOnlyByWayOfAStart(t *testing.T) {
	for _, event := range []Event{RunOn, Serve} {
		s, err := after(Create, Serve, BeginSuspend, Suspend, event)
		if !api.HasCode(err, api.CodeWrongState) || s.State != suspended {
			t.Errorf("%s: it is %s (%v)", event, s.State, err)
		}
	}
}

func TestNothingHappensToASessionThatHasEnded(t *testing.T) {
	for _, end := range []Event{Fail, Expire} {
		for _, c := range table {
			if s, err := after(Create, end, c.event); err == nil {
				t.Errorf("%s, then %s, made it %s", end, c.event, s.State)
			}
		}
	}
}

// diagram draws each change between two different states as an arrow.
func diagram() string {
	var text strings.Builder
	for _, c := range table {
		var from []string
		for _, state := range c.from {
			from = append(from, cmp.Or(string(state), "(new)"))
		}
		from = slices.DeleteFunc(from, func(state string) bool { return state == string(c.to) })
		fmt.Fprintf(&text, "%s\n    %s ──%s──▶ %s\n", c.when, strings.Join(from, ", "), c.event, c.to)
	}
	return "```text\n" + text.String() + "```\n"
}

func TestTheGuideHasTheTablesDiagram(t *testing.T) {
	guide, err := os.ReadFile("../../docs/guides/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(guide), diagram()) {
		t.Errorf("put this in the architecture guide:\n%s", diagram())
	}
}
