package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// node is an object, with all that came from it.
type node struct {
	Kind      string    `json:"kind"`
	ID        string    `json:"id"`
	Name      string    `json:"name,omitempty"`
	State     string    `json:"state,omitempty"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	MemoryMiB int       `json:"memory_mib,omitempty"`
	// StoredBytes is what a checkpoint added to the store.
	StoredBytes int64 `json:"stored_bytes,omitempty"`
	// Actions counts those that a session made itself, InDoubt among them.
	Actions  int           `json:"actions,omitempty"`
	InDoubt  int           `json:"in_doubt,omitempty"`
	Troubles []api.Trouble `json:"troubles,omitempty"`
	Holds    []api.Hold    `json:"holds,omitempty"`
	Children []*node       `json:"children,omitempty"`

	// parents is the IDs that it could hang from, nearest first. The last is its template.
	parents []string
}

// lineage is what a tree is made from.
type lineage struct {
	templates   []api.Template
	sessions    []api.Session
	checkpoints []api.Checkpoint
	actions     []api.Action
}

func (a *app) tree() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tree",
		Short: "Draw the lineage of templates, sessions, checkpoints and forks",
		Long: `Draw what came from what. A checkpoint's size is what it added to the store, and
a session's actions are those that it made itself. An object whose parent is
gone hangs from its nearest ancestor that is known.`,
		Example: "  cairn tree\n  cairn tree --json",
	}
	return a.command(cmd, 0, 0, func(ctx context.Context, _ []string) error {
		var l lineage
		var errs [4]error
		l.templates, errs[0] = a.client.Templates.List(ctx)
		if errs[0] != nil {
			return errs[0]
		}
		l.sessions, errs[1] = a.client.Sessions.List(ctx)
		l.checkpoints, errs[2] = a.client.Checkpoints.List(ctx)
		l.actions, errs[3] = a.client.Actions(ctx, api.ActionFilter{})
		if err := errors.Join(errs[:]...); err != nil {
			return err
		}
		roots := l.roots(func(id string) *node {
			// It may be one that another project shares.
			if t, err := a.client.Templates.Get(ctx, id); err == nil && t.DeletedAt.IsZero() {
				return templateNode(*t)
			}
			return &node{Kind: "template", ID: id, State: "deleted"}
		})
		if a.json {
			return a.printJSON(roots)
		}
		rows := [][]string{{"NAME", "KIND", "STATE", "SIZE", "ACTIONS"}}
		for _, root := range roots {
			rows = root.draw(rows, "", "")
		}
		defer a.hintAtHolds(l.sessions)
		return a.align(rows)
	})
}

func templateNode(t api.Template) *node {
	return &node{Kind: "template", ID: t.ID, Name: t.Name, State: string(t.State), CreatedAt: t.CreatedAt, MemoryMiB: t.MemoryMiB}
}

func (l lineage) nodes() (nodes []*node) {
	for _, t := range l.templates {
		nodes = append(nodes, templateNode(t))
	}
	for _, s := range l.sessions {
		n := &node{Kind: "session", ID: s.ID, Name: s.Name, State: string(s.State), CreatedAt: s.CreatedAt, parents: []string{s.CheckpointID, s.TemplateID}}
		n.Troubles, n.Holds = s.Troubles, s.Holds
		if s.CheckpointID != "" {
			n.Kind = "fork"
		}
		nodes = append(nodes, n)
	}
	for _, c := range l.checkpoints {
		nodes = append(nodes, &node{
			Kind: "checkpoint", ID: c.ID, Name: c.Name, CreatedAt: c.CreatedAt, StoredBytes: c.StoredBytes,
			parents: []string{c.CapturedFrom, c.ParentID, c.TemplateID},
		})
	}
	slices.SortStableFunc(nodes, func(x, y *node) int { return x.CreatedAt.Compare(y.CreatedAt) })
	return nodes
}

// roots links the objects, oldest first. unlisted describes a template that is not among them.
func (l lineage) roots(unlisted func(id string) *node) []*node {
	nodes, byID, roots := l.nodes(), map[string]*node{}, []*node{}
	for _, n := range nodes {
		byID[n.ID] = n
	}
	for _, action := range l.actions {
		if n := byID[action.SessionID]; n != nil {
			n.Actions++
			if action.State == api.ActionInDoubt {
				n.InDoubt++
			}
		}
	}
	for _, n := range nodes {
		if n.parents == nil {
			roots = append(roots, n)
			continue
		}
		i := slices.IndexFunc(n.parents, func(id string) bool { return byID[id] != nil })
		if i < 0 {
			i = len(n.parents) - 1
			byID[n.parents[i]] = unlisted(n.parents[i])
			roots = append(roots, byID[n.parents[i]])
		}
		parent := byID[n.parents[i]]
		parent.Children = append(parent.Children, n)
	}
	return roots
}

func (n *node) draw(rows [][]string, branch, indent string) [][]string {
	var size string
	var actions []string
	if n.Kind == "checkpoint" {
		size = mebibytes(n.StoredBytes) + " stored"
	} else if n.MemoryMiB > 0 {
		size = number(n.MemoryMiB) + " MiB memory"
	}
	if n.Actions > 0 {
		actions = append(actions, number(n.Actions))
	}
	if n.InDoubt > 0 {
		actions = append(actions, "("+number(n.InDoubt)+" in doubt)")
	}
	rows = append(rows, []string{branch + cmp.Or(n.Name, n.ID), n.Kind, markState(n.State, n.Troubles, n.Holds), size, strings.Join(actions, " ")})
	for i, child := range n.Children {
		if i < len(n.Children)-1 {
			rows = child.draw(rows, indent+"├─ ", indent+"│  ")
		} else {
			rows = child.draw(rows, indent+"└─ ", indent+"   ")
		}
	}
	return rows
}
