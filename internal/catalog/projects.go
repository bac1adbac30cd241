package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const quotaPrefix = "quotas/"

// quota is the value at /cairn/values/quotas/PROJECT. In it, 0 means no limit.
type quota struct {
	Sessions        int    `json:"sessions"`
	MemoryMiB       int64  `json:"memory_mib"`
	DefaultPolicyID string `json:"default_policy_id,omitempty"`
}

func (q quota) limits() api.Resources {
	return api.Resources{Sessions: q.Sessions, MemoryMiB: q.MemoryMiB}
}

// Project returns a project's quota and usage, but for what WithStorage adds.
func (c *Catalog) Project(ctx context.Context, name string) (api.Project, error) {
	var stored quota
	_, err := c.Load(ctx, quotaPrefix+name, &stored)
	project := api.Project{Name: name, Quota: stored.limits(), DefaultPolicyID: stored.DefaultPolicyID}
	if err != nil {
		return project, err
	}
	if project.Quota.StorageMiB, err = c.storageQuota(ctx, name); err != nil {
		return project, err
	}
	unreadable := func(string, error) {
		project.Usage.Sessions++
		project.UnreadableSessions++
	}
	for s, err := range c.Sessions.Readable(ctx, name, unreadable) {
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

// UpdateProject sets a project's quotas and its default policy.
func (c *Catalog) UpdateProject(ctx context.Context, name string, update api.ProjectUpdate) (api.Project, error) {
	if ref := update.DefaultPolicyID; ref != nil && *ref != "" {
		policy, err := c.Policies.Get(ctx, name, *ref)
		if err != nil {
			return api.Project{}, err
		}
		update.DefaultPolicyID = &policy.ID
	}
	for key := valuePrefix + quotaPrefix + name; ; {
		var stored quota
		revision, err := load(ctx, c.Etcd, key, &stored)
		if err != nil {
			return api.Project{}, err
		}
		// Every update writes key, so the condition on it covers this too.
		storageBefore, err := c.storageQuota(ctx, name)
		if err != nil {
			return api.Project{}, err
		}
		before, storage := stored, storageBefore
		api.Set(&storage, update.MaxStorageMiB)
		api.Set(&stored.Sessions, update.MaxSessions)
		api.Set(&stored.MemoryMiB, update.MaxMemoryMiB)
		api.Set(&stored.DefaultPolicyID, update.DefaultPolicyID)
		var change txn
		change.require(clientv3.Compare(clientv3.ModRevision(key), "=", revision), errRaced)
		change.put(key, stored)
		event := stored.event(name)
		if storage > 0 {
			change.put(valuePrefix+storageQuotaPrefix+name, storage)
			event.Data["max_storage_mib"] = strconv.FormatInt(storage, 10)
		} else {
			change.delete(valuePrefix + storageQuotaPrefix + name)
		}
		if stored != before || storage != storageBefore {
			change.tell(ctx, event)
		}
		switch err := change.commit(ctx, c.Etcd); {
		case err == nil:
			return c.Project(ctx, name)
		case !errors.Is(err, errRaced):
			return api.Project{}, err
		}
	}
}

// CreateSession is Sessions.Create within the project's quota.
func (c *Catalog) CreateSession(ctx context.Context, s *Session, request Request) (*Session, error) {
	if earlier, err := withinStorage(ctx, c, c.Sessions, s, request); earlier != nil || err != nil {
		return earlier, err
	}
	return c.CreateLiveFork(ctx, s, request)
}

// CreateLiveFork leaves out the storage quota. That was checked before the
// fork's source was captured, and the capture may itself have reached it.
func (c *Catalog) CreateLiveFork(ctx context.Context, s *Session, request Request) (*Session, error) {
	return admit(ctx, c, c.Sessions, s, request, c.checkQuota)
}

// CreateTemplate is Templates.Create within the project's quotas on storage and memory.
// Builds are counted apart from sessions, so neither makes the other fail.
func (c *Catalog) CreateTemplate(ctx context.Context, t *Template, request Request) (*Template, error) {
	if earlier, err := withinStorage(ctx, c, c.Templates, t, request); earlier != nil || err != nil {
		return earlier, err
	}
	return admit(ctx, c, c.Templates, t, request, c.checkBuildQuota)
}

var errRecount = errors.New("another was created during the count")

// admit creates a record if check allows it, however many hosts do so at once.
func admit[T any, P Record[T]](ctx context.Context, c *Catalog, table *Table[T, P], record P, request Request, check func(context.Context, P) error) (P, error) {
	project := record.Metadata().Project
	if quota, err := c.quota(ctx, project); err != nil {
		return nil, err
	} else if quota == (api.Resources{}) {
		return table.Create(ctx, record, request)
	}
	// Taking turns is only for speed: the condition below keeps the count true.
	c.admitting.Lock()
	defer c.admitting.Unlock()
	for {
		now, err := get(ctx, c.Etcd, clusterKey)
		if err != nil {
			return nil, err
		}
		if earlier, err := table.Replay(ctx, project, request); earlier != nil || err != nil {
			return earlier, err
		}
		if err := check(ctx, record); err != nil {
			return nil, err
		}
		var change txn
		noneSince := clientv3.Compare(clientv3.CreateRevision(table.Key(project, "")), "<", now.Header.Revision+1)
		change.require(noneSince.WithPrefix(), errRecount)
		if created, err := table.create(ctx, &change, record, request); !errors.Is(err, errRecount) {
			return created, err
		}
	}
}

func (c *Catalog) quota(ctx context.Context, project string) (api.Resources, error) {
	var stored quota
	_, err := c.Load(ctx, quotaPrefix+project, &stored)
	return stored.limits(), err
}

func (c *Catalog) checkBuildQuota(ctx context.Context, t *Template) error {
	quota, err := c.quota(ctx, t.Project)
	if err != nil || quota.MemoryMiB == 0 {
		return err
	}
	building := 0
	for other, err := range c.Templates.Select(ctx, Query{Project: t.Project, State: string(api.TemplateBuilding)}, nil) {
		if err != nil {
			return err
		}
		building += other.MemoryMiB
	}
	if int64(building+t.MemoryMiB) > quota.MemoryMiB {
		return api.Errorf(api.CodeQuota, "template %q needs %d MiB of memory, other builds in project %q have %d, and its quota is %d: lower memory_mib, or wait for them",
			t.Name, t.MemoryMiB, t.Project, building, quota.MemoryMiB)
	}
	return nil
}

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
