package catalog

import (
	"context"
	"sync"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

// A meter is what one host knows of the storage of projects that have a quota on it. All
// of it is worked out from their records, so no writer, of any release, has a count to keep.
type meter struct {
	store *store.Store
	// adding guards a project's account. counting is held throughout a count, which
	// may be long, and which those who only add to the account do not wait for.
	adding, counting tasks.Locks
	accounts         sync.Map // an *account for each project
	counts           sync.Map // the int64 that each project's last count gave
}

// An account has every image that a project held at a revision, and may have some that it has dropped.
type account struct {
	tally    *store.Tally
	images   map[store.Image]bool
	revision int64
}

// MeasureIn names the store that storage quotas are about. Call it before serving.
func (c *Catalog) MeasureIn(s *store.Store) { c.meter.store = s }

func (a *account) add(ctx context.Context, images map[store.Image]bool, revision int64) error {
	for image := range images {
		a.images[image] = true // even a part of it must go when it does
		if err := a.tally.Add(ctx, image); err != nil {
			return err
		}
	}
	a.revision = max(a.revision, revision)
	return nil
}

func (a *account) within(images map[store.Image]bool) bool {
	for image := range a.images {
		if !images[image] {
			return false
		}
	}
	return true
}

// withAccount calls use if the project has an account.
func (m *meter) withAccount(ctx context.Context, project string, use func(*account) error) error {
	unlock, err := m.adding.Lock(ctx, project)
	if err != nil {
		return err
	}
	defer unlock()
	if a, ok := m.accounts.Load(project); ok {
		return use(a.(*account))
	}
	return nil
}

// surelyUnder reports whether a project stores less than limit even if it has freed nothing
// since its last count. It decodes only the records that changed since the last call.
func (c *Catalog) surelyUnder(ctx context.Context, project string, limit int64) (under bool, _ error) {
	err := c.meter.withAccount(ctx, project, func(a *account) error {
		images, revision := map[store.Image]bool{}, int64(0)
		for _, holder := range c.chargedHolders(project) {
			changed, err := get(ctx, c.Etcd, holder.Prefix, clientv3.WithPrefix(), clientv3.WithMinModRev(a.revision+1))
			if err != nil {
				return err
			}
			if revision == 0 {
				revision = changed.Header.Revision
			}
			for _, kv := range changed.Kvs {
				charge(images, holder, kv)
			}
		}
		err := a.add(ctx, images, revision)
		under = a.tally.Bytes() < limit
		return err
	})
	return under, err
}

// countStorage returns the bytes that a project's records need now.
// It reads all of their manifests again only if an image has been dropped.
func (c *Catalog) countStorage(ctx context.Context, project string) (int64, error) {
	unlock, err := c.meter.counting.Lock(ctx, project)
	if err != nil {
		return 0, err
	}
	defer unlock()
	images, revision, err := c.chargedImages(ctx, project)
	if err != nil {
		return 0, err
	}
	used := int64(-1)
	err = c.meter.withAccount(ctx, project, func(a *account) error {
		if !a.within(images) {
			return nil
		}
		err := a.add(ctx, images, revision)
		used = a.tally.Bytes()
		return err
	})
	if err != nil {
		return 0, err
	}
	if used < 0 {
		fresh := &account{tally: c.meter.store.NewTally(), images: map[store.Image]bool{}}
		if err := fresh.add(ctx, images, revision); err != nil {
			return 0, err
		}
		used = fresh.tally.Bytes()
		c.meter.accounts.Store(project, fresh)
	}
	c.meter.counts.Store(project, used)
	return used, nil
}

// chargedImages reads at one revision, or it could miss an image that passes from one record to another.
func (c *Catalog) chargedImages(ctx context.Context, project string) (map[store.Image]bool, int64, error) {
	_, revision, err := c.Identity(ctx)
	if err != nil {
		return nil, 0, err
	}
	images := map[store.Image]bool{}
	for _, holder := range c.chargedHolders(project) {
		for kv, err := range scan(ctx, c.Etcd, holder.Prefix, revision) {
			if err != nil {
				return nil, 0, err
			}
			charge(images, holder, kv)
		}
	}
	return images, revision, nil
}

// charge passes over a record that cannot be read, so that one does not stop its whole project.
func charge(images map[store.Image]bool, holder Holder, kv *mvccpb.KeyValue) {
	roots, err := holder.Roots(kv)
	if err != nil {
		return
	}
	for _, root := range roots {
		// A snapshot's working set is hostd's own, and other projects' restores can change it.
		if !root.Optional || holder.uploads() {
			images[root.Image] = true
		}
	}
}
