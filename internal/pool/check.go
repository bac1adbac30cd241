package pool

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const (
	// checkInterval is for damage that nobody has reported.
	checkInterval = time.Minute
	checkTimeout  = 30 * time.Second
)

// check is the latest look at a pool's snapshot.
type check struct {
	at time.Time
	// damage is catalog.Pools.Damage at the time.
	damage int64
	sound  bool
}

// checked is a pool whose snapshot was sound, when damage had last been found at that revision.
type checked struct {
	catalog.Pool
	damage int64
}

// stillFit asks etcd, since the watch may lag behind a deletion or the finding of damage.
func (k *Keeper) stillFit(ctx context.Context, was checked) bool {
	same, err := k.Catalog.Unchanged(ctx, was.Revisions)
	if same || err != nil {
		return same
	}
	// A record also changes in ways that do not matter, as when it learns its working set.
	now, err := k.Catalog.ReadPools(ctx, k.HostID, k.Tasks.PassOver)
	return err == nil && now.Damage == was.damage && lists(now.Wanted, was.Pool)
}

// lists reports whether wanted has p, with the same snapshot.
func lists(wanted []catalog.Pool, p catalog.Pool) bool {
	return slices.ContainsFunc(wanted, func(w catalog.Pool) bool { return w.ID == p.ID && w.Snapshot.Images == p.Snapshot.Images })
}

// sound leaves out the pools whose snapshots are damaged, or could not be checked since damage was last found.
func (l *passes) sound(ctx context.Context, wanted []catalog.Pool, damage int64) []catalog.Pool {
	earlier := l.checks
	l.checks = map[string]check{}
	return slices.DeleteFunc(wanted, func(p catalog.Pool) bool {
		c := earlier[p.ID]
		c.sound = c.sound && c.damage == damage
		if c.damage != damage || time.Since(c.at) > checkInterval {
			err := l.inspect(ctx, p)
			l.Tasks.Report("check a pool's snapshot", p.ID, err)
			if store.IsOutage(err) {
				c.at = time.Now().Add(passInterval - checkInterval) // that says nothing of the snapshot, so look again soon
			} else {
				c.at, c.sound = time.Now(), err == nil
			}
			c.damage = damage
		}
		l.checks[p.ID] = c
		return !c.sound
	})
}

func (l *passes) inspect(ctx context.Context, p catalog.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	s := p.Snapshot
	return errors.Join(l.Store.Check(ctx, s.Memory), l.Store.Check(ctx, s.Disk), l.Store.Check(ctx, s.State))
}
