package gc

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

var (
	raceSeed  = flag.Uint64("seed", 1, "the seed of TestCollectorsRaceWithCapturesAndForks")
	raceSteps = flag.Int("steps", 60, "its operations for each host")
)

const (
	raceChunks = 72 // two leaves
	racePool   = 24 // chunks have few contents, so that writers often find one in a dying pack
	raceKept   = 3
)

// A racer is a host with one session. It treats the store as hostd and the pager do.
type racer struct {
	*cluster
	store  *store.Store
	source *rand.Rand

	session *catalog.Checkpoint // holds the image that the session started from
	data    []byte
	written map[int64]bool
	last    store.Image
	taken   []*catalog.Checkpoint
}

// dawdle now and then outlasts a whole collection.
func (r *racer) dawdle() {
	if r.source.IntN(6) == 0 {
		time.Sleep(time.Duration(r.source.IntN(400)) * time.Millisecond)
	}
}

func (r *racer) pinned(ctx context.Context, operation func(context.Context) error) error {
	unpin, err := r.Pin(ctx, "host")
	if err != nil {
		return err
	}
	defer unpin()
	return operation(ctx)
}

// fork restarts the session from any host's checkpoint, which may be purged meanwhile.
func (r *racer) fork(ctx context.Context) error {
	page, err := r.Checkpoints.Page(ctx, catalog.Query{Project: project}, "", catalog.PageSize)
	if err != nil {
		return err
	}
	from := page.Items[r.source.IntN(len(page.Items))]
	r.dawdle()
	session, err := r.checkpoint(ctx, from.Snapshot.Memory, from.Digest)
	if err == nil && r.session != nil {
		err = r.purge(ctx, r.session)
	}
	if err == nil {
		r.session, r.last, r.written = session, session.Snapshot.Memory, map[int64]bool{}
		r.data, err = read(ctx, r.store, session)
	}
	return err
}

func (r *racer) capture(ctx context.Context) error {
	dirty := map[int64]bool{}
	for range 1 + r.source.IntN(16) {
		i := r.source.Int64N(raceChunks)
		copy(r.data[i*store.ChunkSize:], random(r.source.Uint64N(racePool), store.ChunkSize))
		dirty[i], r.written[i] = true, true
	}
	extensible, err := r.store.CanExtend(ctx, r.last, r.session.Snapshot.Memory)
	if err != nil {
		return err
	}
	if !extensible {
		r.last, dirty = r.session.Snapshot.Memory, r.written
	}
	done, err := r.store.Update(ctx, r.last, slices.Sorted(maps.Keys(dirty)), func(p []byte, offset int64) error {
		copy(p, r.data[offset:])
		return nil
	})
	if err != nil {
		return err
	}
	r.dawdle()
	taken, err := r.checkpoint(ctx, done.Image, sum(r.data))
	r.last, r.taken = done.Image, append(r.taken, taken)
	return err
}

// prune reads each checkpoint, as late as it can, before it purges it.
func (r *racer) prune(ctx context.Context, keep int) error {
	for ; len(r.taken) > keep; r.taken = r.taken[1:] {
		cold, err := store.Open(r.dir)
		if err == nil {
			_, err = read(ctx, cold, r.taken[0])
		}
		if err = errors.Join(err, r.purge(ctx, r.taken[0])); err != nil {
			return err
		}
	}
	return nil
}

// run goes on beyond its steps until the collectors have got in the way.
func (r *racer) run(ctx context.Context, disturbed func() bool) error {
	giveUp := time.Now().Add(testhost.Patience)
	for step := 0; step < *raceSteps || !disturbed() && time.Now().Before(giveUp); step++ {
		operation := r.capture
		if step == 0 || r.source.IntN(5) == 0 {
			operation = r.fork
		}
		if err := errors.Join(r.pinned(ctx, operation), r.prune(ctx, r.source.IntN(raceKept+1))); err != nil {
			return fmt.Errorf("step %d: %w", step, err)
		}
	}
	return nil
}

// Two collectors ignore the lock, and stall at seeded points while the other runs on.
func TestCollectorsRaceWithCapturesAndForks(t *testing.T) {
	c := newCluster(t)
	first := c.keep(random(999, raceChunks*store.ChunkSize))
	var mu sync.Mutex
	stalls := rand.New(rand.NewPCG(*raceSeed, 99))
	defer failpoint.Set(func(context.Context, string) {
		mu.Lock()
		stall := time.Duration(max(0, stalls.IntN(600)-560)) * 3 * time.Millisecond
		mu.Unlock()
		time.Sleep(stall)
	})()

	group, ctx := errgroup.WithContext(t.Context())
	var racing, deleted, compacted atomic.Int64
	disturbed := func() bool { return deleted.Load() > 0 && compacted.Load() > 0 }
	for i := range uint64(3) {
		r := &racer{cluster: c, store: c.process(), source: rand.New(rand.NewPCG(*raceSeed, i))}
		racing.Add(1)
		group.Go(func() error {
			defer racing.Add(-1)
			return errors.Join(r.run(ctx, disturbed), c.purge(ctx, first))
		})
	}
	for range 2 {
		collector := c.collector()
		group.Go(func() error {
			for racing.Load() > 0 {
				report, err := collector.collect(ctx, api.GCRequest{Wait: "3m"})
				if err != nil {
					return fmt.Errorf("collect: %w", err)
				}
				deleted.Add(int64(report.DeletedPacks))
				compacted.Add(int64(report.CompactedPacks))
			}
			return nil
		})
	}
	check(t, group.Wait())
	t.Logf("%d packs were deleted and %d compacted", deleted.Load(), compacted.Load())
	if !disturbed() {
		t.Error("the collectors never got in the way")
	}
	c.wantAllWhole()

	for record, err := range c.Checkpoints.All(t.Context(), "") {
		check(t, errors.Join(err, c.purge(t.Context(), record)))
	}
	testhost.Must(c.gc(api.GCRequest{}))(t)
	testhost.Must(c.gc(api.GCRequest{}))(t)
	for _, sub := range []string{"packs", "copies", "condemned", "damaged"} {
		if left, _ := os.ReadDir(filepath.Join(c.dir, sub)); len(left) > 0 {
			t.Errorf("%d objects are left in %s", len(left), sub)
		}
	}
}
