package control

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2b/sandbox"
)

const (
	// labelSnapshot marks the checkpoints that the SDKs may list, delete and take a name from.
	labelSnapshot = "e2b/snapshot"
	maxForks      = 100
	forksAtOnce   = 8
)

type snapshot struct {
	ID    string   `json:"snapshotID"`
	Names []string `json:"names"`
}

func toSnapshot(c *api.Checkpoint) snapshot {
	if c.Unnamed || c.NamePrefix != "" {
		return snapshot{ID: c.ID, Names: []string{}}
	}
	return snapshot{ID: c.ID, Names: []string{c.Name}}
}

// untagged drops the tag that E2B gives a name that has no other.
func untagged(ref string) string { return strings.TrimSuffix(ref, ":default") }

func (c call) findSnapshot(ref string) (*api.Checkpoint, error) {
	found, err := c.client.Checkpoints.Get(c.ctx, untagged(ref))
	if err == nil && (found.Labels[labelSnapshot] == "" || !found.DeletedAt.IsZero()) {
		return nil, api.Errorf(api.CodeNotFound, "%q is not a snapshot that an E2B client made, or it has been deleted", ref)
	}
	return found, err
}

func (c call) snapshot() error {
	var in struct {
		Name string `json:"name"`
	}
	s, err := c.find(&in)
	if err != nil {
		return err
	}
	create := api.CheckpointCreate{SessionID: s.ID, Naming: api.Naming{Name: untagged(in.Name), Labels: map[string]string{labelSnapshot: "true"}}}
	made, err := c.client.Checkpoints.Create(c.ctx, create)
	if api.HasCode(err, api.CodeNameTaken) {
		made, err = c.supersede(create, err)
	}
	if err != nil {
		return err
	}
	return sandbox.Reply(c.w, http.StatusCreated, toSnapshot(made))
}

// supersede moves a name from an earlier snapshot to a new one, once that is whole. The earlier one keeps its ID.
func (c call) supersede(create api.CheckpointCreate, taken error) (*api.Checkpoint, error) {
	name := create.Name
	earlier, err := c.findSnapshot(name)
	if err != nil {
		return nil, taken
	}
	create.Name = api.NewName("e2b-")
	made, err := c.client.Checkpoints.Create(c.ctx, create)
	if err != nil {
		return nil, err
	}
	rename := func(id, to string) (*api.Checkpoint, error) {
		return c.client.Checkpoints.Update(c.ctx, id, api.CheckpointUpdate{MetaUpdate: api.MetaUpdate{Name: &to}})
	}
	if _, err := rename(earlier.ID, api.NewName("e2b-")); err != nil {
		return nil, err
	}
	return rename(made.ID, name)
}

func (c call) listSnapshots() error {
	query := c.r.URL.Query()
	all, err := c.client.Checkpoints.Find(c.ctx, client.Filter{Labels: map[string]string{labelSnapshot: "true"}})
	if err != nil {
		return err
	}
	source, name := query.Get("sandboxID"), untagged(query.Get("name"))
	all = slices.DeleteFunc(all, func(s api.Checkpoint) bool {
		return source != "" && source != sandbox.ID(s.CapturedFrom) || name != "" && name != s.Name && name != s.ID
	})
	all, err = page(c, all)
	if err != nil {
		return err
	}
	snapshots := []snapshot{}
	for _, s := range all {
		snapshots = append(snapshots, toSnapshot(&s))
	}
	return sandbox.Reply(c.w, http.StatusOK, snapshots)
}

func (c call) deleteSnapshot() error {
	ref := c.r.PathValue("id")
	found, err := c.findSnapshot(ref)
	if err != nil {
		if _, absent := c.client.Templates.Get(c.ctx, ref); absent == nil {
			return api.Errorf(api.CodeInvalid, "%q is a template, not a snapshot: use `cairn template delete`", ref)
		}
		return err
	}
	return c.done(c.client.Checkpoints.Delete(c.ctx, found.ID))
}

type forkResult struct {
	Sandbox *handle        `json:"sandbox,omitempty"`
	Error   *sandbox.Error `json:"error,omitempty"`
}

func (c call) fork() error {
	in := struct {
		timeout
		Count int `json:"count"`
	}{Count: 1}
	s, err := c.find(&in)
	if err != nil {
		return err
	}
	if in.Count < 1 || in.Count > maxForks {
		return api.Errorf(api.CodeInvalid, "count: %d is not from 1 to %d", in.Count, maxForks)
	}
	from, err := c.client.Checkpoints.Create(c.ctx, api.CheckpointCreate{SessionID: s.ID, Naming: api.Naming{NamePrefix: "e2b-fork-"}})
	if err != nil {
		return err
	}
	create := api.SessionCreate{
		CheckpointID: from.ID, Naming: api.Naming{Labels: s.Labels}, PolicyID: &s.PolicyID,
		OnDeadline: s.OnDeadline, Limits: api.Limits{IdleTimeout: s.IdleTimeout},
	}
	results := make([]forkResult, in.Count)
	var group errgroup.Group
	group.SetLimit(forksAtOnce)
	for i := range results {
		group.Go(func() error {
			made, err := c.start(create, in.Timeout)
			results[i].Sandbox = made
			if err != nil {
				results[i].Error = sandbox.ToError(err)
			}
			return nil
		})
	}
	// The forks matter more than a checkpoint that stays, and that `cairn checkpoint list` shows.
	_ = errors.Join(group.Wait(), c.tidy(c.client.Checkpoints.Purge, from.ID))
	return sandbox.Reply(c.w, http.StatusCreated, results)
}
