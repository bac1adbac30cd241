// Package tree arranges a lineage for drawing: each session is a timeline of checkpoints
// and actions, and each checkpoint branches into its forks.
package tree

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	// few is how many forks of a checkpoint are drawn before they are grouped.
	few = 6
	// GroupPage is how many forks of an open group are drawn.
	GroupPage = 25
	// NeedsAttention names the group of forks that are held, in doubt, troubled or crashed, or that lead to one that is.
	NeedsAttention = "needs attention"
)

// A Timeline is one session. One that the lineage lacks has only an ID.
type Timeline struct {
	api.LineageSession
	Steps []Step
	// Lit is true if it leads to something that the person chose, or must see.
	Lit bool
	// Grafted is true for a fork whose checkpoint is not in the lineage.
	Grafted bool
	// Elsewhere is true for a session that may be in another part of the lineage, and so need not have been deleted.
	Elsewhere bool

	// above is true if one of its own forks needs attention.
	above bool
}

// A Step has an Action or a Checkpoint.
type Step struct {
	Action     *api.Action
	Checkpoint *api.Checkpoint
	Chosen     bool
	// Forks are drawn in full, and Groups has the rest.
	Forks  []*Timeline
	Groups []Group
}

// A Group is the forks of one checkpoint that are in one state.
type Group struct {
	// Key identifies it in a Choice.
	Key, Name string
	Count     int
	Open      bool
	// Forks is those on this page, numbered First to Last. Previous and Next are pages, or 0.
	Forks                       []*Timeline
	First, Last, Previous, Next int
}

// Choice is what a person is looking at. Pages count from 1.
type Choice struct {
	Session, Checkpoint, Group string
	Page                       int
}

type builder struct {
	Choice
	timelines map[string]*Timeline
	forks     map[string][]*Timeline
}

// Build returns the timelines that branch from no checkpoint of the lineage, grouped as the forks of a step are.
func Build(l api.Lineage, choice Choice) Step {
	b := builder{Choice: choice, timelines: map[string]*Timeline{}, forks: map[string][]*Timeline{}}
	for _, s := range l.Sessions {
		b.timelines[s.ID] = &Timeline{LineageSession: s}
	}
	known := map[string]bool{}
	for i, c := range l.Checkpoints {
		known[c.ID] = true
		b.add(c.CapturedFrom, Step{Checkpoint: &l.Checkpoints[i], Chosen: c.ID == choice.Checkpoint})
	}
	for i, a := range l.Actions {
		b.add(a.SessionID, Step{Action: &l.Actions[i]})
	}
	for _, t := range api.Sorted(b.timelines) {
		slices.SortStableFunc(t.Steps, func(x, y Step) int { return x.at().Compare(y.at()) })
		t.Elsewhere = t.Name == "" && l.Partial
		parent := t.CheckpointID
		if t.Name == "" && t.Steps[0].Checkpoint != nil {
			parent = t.Steps[0].Checkpoint.ParentID
		}
		if !known[parent] || slices.ContainsFunc(t.Steps, func(s Step) bool { return s.Checkpoint != nil && s.Checkpoint.ID == parent }) {
			parent, t.Grafted = "", t.CheckpointID != ""
		}
		b.forks[parent] = append(b.forks[parent], t)
	}
	var root Step
	b.branch(&root, "")
	return root
}

func (b builder) add(sessionID string, step Step) {
	if b.timelines[sessionID] == nil {
		b.timelines[sessionID] = &Timeline{LineageSession: api.LineageSession{ID: sessionID, CreatedAt: step.at()}}
	}
	b.timelines[sessionID].Steps = append(b.timelines[sessionID].Steps, step)
}

func (s Step) at() time.Time {
	if s.Action != nil {
		return s.Action.CreatedAt
	}
	return s.Checkpoint.CreatedAt
}

// branch gives a step the forks of a checkpoint, and reports whether any is lit, and whether any needs attention.
func (b builder) branch(step *Step, checkpointID string) (lit, needy bool) {
	forks := b.forks[checkpointID]
	slices.SortStableFunc(forks, func(x, y *Timeline) int { return x.CreatedAt.Compare(y.CreatedAt) })
	grouped := map[string][]*Timeline{}
	for _, t := range forks {
		t.Lit = t.ID == b.Session
		for i := range t.Steps {
			s := &t.Steps[i]
			var below, needyBelow bool
			if s.Checkpoint != nil {
				below, needyBelow = b.branch(s, s.Checkpoint.ID)
			}
			t.above = t.above || needyBelow
			t.Lit = t.Lit || below || s.Chosen || s.Action != nil && s.Action.Mark == api.MarkMissed
		}
		lit, needy = lit || t.Lit, needy || t.group() == NeedsAttention
		if len(forks) <= few || t.Lit {
			step.Forks = append(step.Forks, t)
		} else {
			grouped[t.group()] = append(grouped[t.group()], t)
		}
	}
	for name, members := range api.Sorted(grouped) {
		g := b.group(checkpointID+"-"+strings.ReplaceAll(name, " ", "-"), name, members)
		step.Groups, lit = append(step.Groups, g), lit || g.Key == b.Group
	}
	if i := slices.IndexFunc(step.Groups, func(g Group) bool { return g.Name == NeedsAttention }); i > 0 {
		first := step.Groups[i]
		step.Groups = slices.Insert(slices.Delete(step.Groups, i, i+1), 0, first)
	}
	return lit, needy
}

func (t *Timeline) group() string {
	if t.above || t.Held || t.InDoubt || t.Troubled || t.State == api.SessionCrashed {
		return NeedsAttention
	}
	if t.Elsewhere {
		return "older or deleted"
	}
	return cmp.Or(string(t.State), "deleted")
}

func (b builder) group(key, name string, members []*Timeline) Group {
	g := Group{Key: key, Name: name, Count: len(members), Open: key == b.Group}
	if !g.Open {
		if name == NeedsAttention {
			g.Forks = members[:min(len(members), GroupPage)]
		}
		return g
	}
	pages := (g.Count + GroupPage - 1) / GroupPage
	page := min(max(b.Page, 1), pages)
	g.First, g.Last, g.Previous = (page-1)*GroupPage+1, min(page*GroupPage, g.Count), page-1
	if page < pages {
		g.Next = page + 1
	}
	g.Forks = members[g.First-1 : g.Last]
	return g
}
