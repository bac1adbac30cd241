package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const quotaPrefix = "quotas/"

// Project returns a project's quota and usage.
func (c *Catalog) Project(ctx context.Context, name string) (api.Project, error) {
	project := api.Project{Name: name}
	if _, err := c.Load(ctx, quotaPrefix+name, &project.Quota); err != nil {
		return project, err
	}
	for s, err := range c.Sessions.All(ctx, name) {
		if err != nil {
			return project, err
		}
		if s.Alive() {
			project.Usage.Sessions++
			project.Usage.MemoryMiB += s.Snapshot.Memory.Size >> 20
		}
	}
	return project, nil
}

// Projects returns every project that has a named object or a quota.
func (c *Catalog) Projects(ctx context.Context) ([]api.Project, error) {
	names := map[string]bool{}
	for prefix, segment := range map[string]int{"/cairn/names/": 1, valuePrefix + quotaPrefix: 0} {
		resp, err := get(ctx, c.Etcd, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly())
		if err != nil {
			return nil, err
		}
		for _, kv := range resp.Kvs {
			names[strings.Split(string(kv.Key[len(prefix):]), "/")[segment]] = true
		}
	}
	var projects []api.Project
	for _, name := range slices.Sorted(maps.Keys(names)) {
		project, err := c.Project(ctx, name)
		if err != nil {
			return nil, err
		}
		projects = append(projects, project)
	}
	return projects, nil
}

// UpdateProject sets a project's quotas.
func (c *Catalog) UpdateProject(ctx context.Context, name string, update api.ProjectUpdate) (api.Project, error) {
	project, err := c.Project(ctx, name)
	if err != nil {
		return project, err
	}
	api.Set(&project.Quota.Sessions, update.MaxSessions)
	api.Set(&project.Quota.MemoryMiB, update.MaxMemoryMiB)
	return project, c.Save(ctx, quotaPrefix+name, project.Quota)
}

// CreateSession is Sessions.Create within the project's quota, however many
// hosts create sessions at once.
func (c *Catalog) CreateSession(ctx context.Context, s *Session, request Request) (*Session, error) {
	var quota api.Resources
	if _, err := c.Load(ctx, quotaPrefix+s.Project, &quota); err != nil {
		return nil, err
	}
	if quota == (api.Resources{}) {
		return c.Sessions.Create(ctx, s, request)
	}
	// Taking turns is only for speed: the condition below keeps the count true.
	c.admitting.Lock()
	defer c.admitting.Unlock()
	for {
		now, err := get(ctx, c.Etcd, clusterKey)
		if err != nil {
			return nil, err
		}
		if earlier, err := c.Sessions.Replay(ctx, s.Project, request); earlier != nil || err != nil {
			return earlier, err
		}
		if err := c.checkQuota(ctx, s); err != nil {
			return nil, err
		}
		var change txn
		noneSince := clientv3.Compare(clientv3.CreateRevision(c.Sessions.Key(s.Project, "")), "<", now.Header.Revision+1)
		change.require(noneSince.WithPrefix(), errRecount)
		if created, err := c.Sessions.create(ctx, &change, s, request); !errors.Is(err, errRecount) {
			return created, err
		}
	}
}

var errRecount = errors.New("a session was created during the count")

func (c *Catalog) checkQuota(ctx context.Context, s *Session) error {
	const wayOut = "delete a session, or ask an administrator to raise the quota"
	p, err := c.Project(ctx, s.Project)
	switch need := s.Snapshot.Memory.Size >> 20; {
	case err != nil:
		return err
	case p.Quota.Sessions > 0 && p.Usage.Sessions >= p.Quota.Sessions:
		return api.Errorf(api.CodeQuota, "project %q has %d sessions, and its quota is %d: %s", p.Name, p.Usage.Sessions, p.Quota.Sessions, wayOut)
	case p.Quota.MemoryMiB > 0 && p.Usage.MemoryMiB+need > p.Quota.MemoryMiB:
		return api.Errorf(api.CodeQuota, "session %q needs %d MiB of memory, and project %q has used %d of its quota of %d: %s",
			s.Name, need, p.Name, p.Usage.MemoryMiB, p.Quota.MemoryMiB, wayOut)
	}
	return nil
}
