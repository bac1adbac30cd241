package tree

import (
	"fmt"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func drawn(step Step) (rows int) {
	forks := step.Forks
	for _, g := range step.Groups {
		rows, forks = rows+1, append(forks, g.Forks...)
	}
	for _, t := range forks {
		rows++
		for _, s := range t.Steps {
			rows += 1 + drawn(s)
		}
	}
	return rows
}

func TestAThousandForksTakeAFewRowsAndEachCanBeReached(t *testing.T) {
	l := api.Lineage{
		Sessions:    []api.LineageSession{{ID: "root", Name: "root"}},
		Checkpoints: []api.Checkpoint{{Meta: api.Meta{ID: "ready"}, CapturedFrom: "root"}},
	}
	for i := range 1000 {
		name := fmt.Sprint("fork-", i)
		l.Sessions = append(l.Sessions, api.LineageSession{
			ID: name, Name: name, CheckpointID: "ready", State: api.SessionIdle, Held: i == 700, CreatedAt: time.Unix(int64(i), 0),
		})
	}
	ready := func(choice Choice) Step { return Build(l, choice).Forks[0].Steps[0] }

	groups := ready(Choice{}).Groups
	if rows := drawn(Build(l, Choice{})); rows != 5 || groups[0].Name != NeedsAttention || groups[0].Forks[0].Name != "fork-700" {
		t.Fatalf("it has %d rows, and the groups %+v", rows, groups)
	}
	reached := map[string]bool{}
	for page := 1; page != 0; {
		g := ready(Choice{Group: groups[1].Key, Page: page}).Groups[1]
		for _, fork := range g.Forks {
			reached[fork.Name] = true
		}
		page = g.Next
	}
	if len(reached) != 999 {
		t.Errorf("the pages have %d forks", len(reached))
	}

	l.Actions = []api.Action{{SessionID: "fork-5", Mark: api.MarkMissed}}
	if forks := ready(Choice{Session: "fork-9"}).Forks; len(forks) != 2 || forks[0].Name != "fork-5" || forks[1].Name != "fork-9" {
		t.Errorf("the fork that acted, and the one that was asked for, should be drawn: got %+v", forks)
	}
}

func TestCheckpointOfADeletedSessionKeepsItsForks(t *testing.T) {
	root := Build(api.Lineage{
		Sessions:    []api.LineageSession{{ID: "fork", Name: "fork", CheckpointID: "ready"}},
		Checkpoints: []api.Checkpoint{{Meta: api.Meta{ID: "ready"}, CapturedFrom: "gone"}},
	}, Choice{})
	if len(root.Forks) != 1 || root.Forks[0].ID != "gone" || root.Forks[0].Steps[0].Forks[0].ID != "fork" {
		t.Errorf("got %+v", root.Forks)
	}
}
