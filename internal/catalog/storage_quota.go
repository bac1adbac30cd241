package catalog

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	// storageQuotaPrefix holds each project's quota in MiB. It is apart from
	// the other quotas, since release 0.1.0 would drop it when it set those.
	storageQuotaPrefix = "storage-quotas/"
	// showTimeout keeps a stalled store from hiding the rest of a project.
	showTimeout = 20 * time.Second
)

func (c *Catalog) storageQuota(ctx context.Context, project string) (mib int64, _ error) {
	_, err := c.Load(ctx, storageQuotaPrefix+project, &mib)
	return mib, err
}

// CheckStorage fails if a project has reached its storage quota. refused says what then cannot be done,
// such as "it can take no upload". It reserves nothing, so whatever has passed it may go on to exceed the quota.
func (c *Catalog) CheckStorage(ctx context.Context, project, refused string) error {
	mib, err := c.storageQuota(ctx, project)
	if err != nil || mib == 0 {
		return err
	}
	var used int64
	under, err := c.surelyUnder(ctx, project, mib<<20)
	if err == nil && !under {
		used, err = c.countStorage(ctx, project)
	}
	if err != nil {
		return fmt.Errorf("project %q has a storage quota, and its use could not be counted: %w", project, err)
	}
	if used < mib<<20 {
		return nil
	}
	return api.Errorf(api.CodeQuota, "project %q stores %d MiB, and its quota is %d MiB, so %s: "+
		"delete checkpoints or sessions with --purge (the trash counts), delete templates, or ask an administrator to raise the quota. "+
		"Uploads and cached build steps count until they have gone unused for seven days", project, used>>20, mib, refused)
}

// WithStorage fills in what a project stores, if it has a quota on that, or else why it cannot be counted.
func (c *Catalog) WithStorage(ctx context.Context, p api.Project) api.Project {
	if p.Quota.StorageMiB == 0 {
		return p
	}
	ctx, cancel := context.WithTimeout(ctx, showTimeout)
	defer cancel()
	used, err := c.countStorage(ctx, p.Name)
	if err != nil {
		p.StorageError = err.Error()
	}
	p.Usage.StorageMiB = used >> 20
	return p
}

// StorageQuotas returns, in bytes, the quota of each project that has one.
func (c *Catalog) StorageQuotas(ctx context.Context) (map[string]int64, error) {
	quotas := map[string]int64{}
	for kv, err := range scan(ctx, c.Etcd, valuePrefix+storageQuotaPrefix, 0) {
		var mib int64
		if err == nil {
			err = Decode(kv.Key, kv.Value, &mib)
		}
		if err != nil {
			return nil, err
		}
		quotas[path.Base(string(kv.Key))] = mib << 20
	}
	return quotas, nil
}

// CountedStorage returns the bytes that this host found when it last counted a project's storage, if it has.
func (c *Catalog) CountedStorage(project string) (int64, bool) {
	stored, _ := c.meter.counts.Load(project)
	used, ok := stored.(int64)
	return used, ok
}

// CountStorage counts every project that has a storage quota, and forgets the others.
func (c *Catalog) CountStorage(ctx context.Context) error {
	quotas, err := c.StorageQuotas(ctx)
	if err != nil {
		return err
	}
	for _, known := range []*sync.Map{&c.meter.accounts, &c.meter.counts} {
		for project := range known.Range {
			if quotas[project.(string)] == 0 {
				known.Delete(project)
			}
		}
	}
	for project := range quotas {
		if _, failure := c.countStorage(ctx, project); failure != nil {
			err = errors.Join(err, fmt.Errorf("project %q: %w", project, failure))
		}
	}
	return err
}

// withinStorage is CheckStorage for a create, whose retry must still get what its first attempt made.
func withinStorage[T any, P Record[T]](ctx context.Context, c *Catalog, table *Table[T, P], record P, request Request) (earlier P, _ error) {
	project := record.Metadata().Project
	refusal := c.CheckStorage(ctx, project, "it can have no new "+table.Kind())
	if refusal == nil {
		return nil, nil
	}
	if earlier, err := table.Replay(ctx, project, request); earlier != nil || err != nil {
		return earlier, err
	}
	return nil, refusal
}
