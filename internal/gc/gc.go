// Package gc deletes from the store what no record needs, while any number
// of hosts capture, fork and delete.
//
// An operation that may record a reference to stored data holds a pin in etcd
// from before it reads or writes that data until it has committed. A collection
// marks the roots, condemns the packs that are mostly garbage, and copies what is
// needed out of them. It then takes a barrier: an etcd revision, and the pins that
// exist at it. It marks the roots at that revision and every root put after it,
// until those pins have ended, and only then deletes.
//
// An operation whose pin is older than the barrier has committed by then, so its
// roots are marked. A younger one saw the condemnations, so it can reach a
// condemned pack only through a root that it read, which was marked or was itself
// derived in this way. A backup holds a pin while it copies the store: either
// the deletions wait for it, or it began after their copies were written.
//
// No clock or lease bears on any of this. The lock in etcd only saves work.
package gc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// The failpoints between a collection's steps. The store has those within them.
const (
	PointMarked  = "collect.marked"
	PointBarrier = "collect.barrier"
	PointSettled = "collect.settled"
)

// Points lists every failpoint of a collection, in order.
var Points = []string{
	PointMarked, store.PointCondemning, store.PointLinked, store.PointCopied, PointBarrier, PointSettled, store.PointDeleting,
}

const (
	cleanupTimeout = time.Minute
	maxDamaged     = 20
)

// A Collector collects one cluster's store. It is safe for concurrent use.
type Collector struct {
	ClusterID string
	Catalog   *catalog.Catalog
	Ledger    *ledger.Ledger
	Store     *store.Store
	Log       *slog.Logger
	// Hosts lists the cluster's. Only Encrypt and RotateKey need it.
	Hosts func(context.Context) ([]api.Host, error)
}

// Collect runs one collection, after any that is under way.
func (c *Collector) Collect(ctx context.Context, req api.GCRequest) (api.GCReport, error) {
	if err := req.Validate(); err != nil {
		return api.GCReport{}, err
	}
	req.Wait = cmp.Or(req.Wait, api.DefaultGCWait)
	if !req.DryRun {
		unlock, err := c.Catalog.LockCollection(ctx, req.Wait.Value())
		if err != nil {
			return api.GCReport{}, err
		}
		defer unlock()
	}
	return c.collect(ctx, req)
}

// A round is one collection.
type round struct {
	*Collector
	api.GCRequest
	collection *store.Collection
	holders    []catalog.Holder
	damaged    []string
	// rewriting has packs that are not under the newest key compacted too.
	rewriting bool
}

func (c *Collector) collect(ctx context.Context, req api.GCRequest) (api.GCReport, error) {
	return c.runRound(ctx, &round{GCRequest: req})
}

func (c *Collector) runRound(ctx context.Context, r *round) (_ api.GCReport, err error) {
	if err := c.permitted(ctx); err != nil {
		return api.GCReport{}, err
	}
	r.Collector, r.holders = c, append(c.Catalog.Holders(), ledger.Bodies, ledger.Segments)
	if r.collection, err = c.Store.BeginCollection(ctx); err != nil {
		return api.GCReport{}, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		if closeErr := r.collection.Close(ctx); err == nil {
			err = closeErr
		}
	}()
	totals, err := r.run(ctx)
	if err == nil && !r.DryRun {
		c.noteSize(ctx, totals.SizeBefore-totals.Freed)
	}
	return api.GCReport{
		DryRun: r.DryRun, Packs: totals.Packs, DeletedPacks: totals.DeletedPacks, CompactedPacks: totals.CompactedPacks,
		FreedBytes: totals.Freed, StoreBytes: totals.SizeBefore - totals.Freed, Damaged: r.damaged,
	}, err
}

func (r *round) run(ctx context.Context) (none store.Totals, err error) {
	if !r.DryRun {
		if err := errors.Join(r.Catalog.ExpireUploads(ctx, time.Now()), r.awaitWriters(ctx, r.Wait)); err != nil {
			return none, err
		}
	}
	if r.rewriting {
		if err := r.collection.Rewrite(ctx); err != nil {
			return none, err
		}
	}
	// 1. Mark what is needed now.
	if err := r.markAt(ctx, 0); err != nil || r.DryRun {
		return r.collection.Estimate(), err
	}
	failpoint.Hit(ctx, PointMarked)
	// 2. Condemn, and copy. If the store is too full for copies, deleting is all the more use.
	if err := r.collection.Condemn(ctx); err != nil {
		return none, err
	}
	compactErr := r.collection.Compact(ctx)
	if errors.Is(compactErr, store.ErrKey) {
		return none, compactErr
	}
	// 3. Mark what the operations under way come to need.
	barrier, err := r.Catalog.Barrier(ctx)
	if err != nil {
		return none, err
	}
	failpoint.Hit(ctx, PointBarrier)
	if err := r.markAt(ctx, barrier.Revision); err != nil {
		return none, err
	}
	if err := barrier.Wait(ctx, r.Wait.Value(), func(kv *mvccpb.KeyValue) error { return r.markRecord(ctx, kv) }); err != nil {
		return none, err
	}
	if err := r.permitted(ctx); err != nil {
		return none, err
	}
	failpoint.Hit(ctx, PointSettled)
	// 4. Delete.
	totals, err := r.collection.Sweep(ctx)
	if err == nil && compactErr != nil {
		err = fmt.Errorf("%d bytes were freed, but not every sparse pack could be compacted: %w", totals.Freed, compactErr)
	}
	return totals, err
}

// awaitWriters is not needed for a collection's safety. It keeps a capture in progress from
// looking like garbage, and a pin that never ends from leaving copies at every attempt.
func (c *Collector) awaitWriters(ctx context.Context, wait api.Duration) error {
	barrier, err := c.Catalog.Barrier(ctx)
	if err != nil {
		return err
	}
	return barrier.Wait(ctx, wait.Value(), func(*mvccpb.KeyValue) error { return nil })
}

// permitted fails if etcd may not know of everything that the store holds for someone.
func (c *Collector) permitted(ctx context.Context) error {
	quarantine, err := c.Ledger.Quarantine(ctx)
	if err != nil {
		return err
	}
	if quarantine.Active {
		return api.Errorf(api.CodeWrongState, "nothing is collected while the ledger is in quarantine, "+
			"since the store may hold checkpoints that are newer than etcd's backup: lift the quarantine once this is the etcd to keep")
	}
	return c.ownsStore(ctx)
}

func (r *round) markAt(ctx context.Context, revision int64) error {
	for _, holder := range r.holders {
		for root, err := range r.Catalog.Roots(ctx, holder, revision) {
			if err == nil {
				err = r.mark(ctx, root)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *round) markRecord(ctx context.Context, kv *mvccpb.KeyValue) error {
	i := slices.IndexFunc(r.holders, func(h catalog.Holder) bool { return strings.HasPrefix(string(kv.Key), h.Prefix) })
	if i < 0 {
		return nil
	}
	roots, err := r.holders[i].Roots(kv)
	for _, root := range roots {
		if err == nil {
			err = r.mark(ctx, root)
		}
	}
	return err
}

func (r *round) mark(ctx context.Context, root catalog.Root) error {
	if root.Optional {
		ctx = store.WithoutSearch(ctx)
	}
	switch err := r.collection.Mark(ctx, root.Image); {
	case !store.IsDamage(err):
		return err
	case root.Optional:
	case !r.DespiteDamage:
		return api.Errorf(api.CodeDamaged, "nothing was deleted, because %s is damaged (%v) and what else it needs may be unknown: "+
			"put that pack back from a backup, or purge the object, or give up on repairing it with `cairn gc --despite-damage`", root.Owner, err)
	case len(r.damaged) < maxDamaged && !slices.Contains(r.damaged, root.Owner):
		r.damaged = append(r.damaged, root.Owner)
	}
	return nil
}
