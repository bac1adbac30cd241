package store

import (
	"cmp"
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// prefetchers is how many reads may run ahead of demand, over all images. A
// local one is all computation, so it leaves half of the cores to the guests.
func (s *Store) prefetchers() int {
	if s.remote {
		return remoteRequests
	}
	return max(1, runtime.GOMAXPROCS(0)/2)
}

// Remote reports whether each read that misses the caches costs a round trip.
func (s *Store) Remote() bool { return s.remote }

// Prefetch brings some of an image's chunks into memory, for [Store.Chunks] and [Store.Scan]
// to find. It joins neighbours in a pack into one read, and starts the reads in the order
// of numbers. It calls arrived, perhaps concurrently, for each chunk that is not zeros.
//
// It passes over damaged chunks, and gives up at any other failure.
func (s *Store) Prefetch(ctx context.Context, im Image, numbers []int64, arrived func(number int64)) error {
	ctx = WithoutSearch(ctx) // that can wait until the chunk is really needed
	refs, err := s.resolve(ctx, im, numbers)
	if err != nil {
		return err
	}
	for i, r := range refs {
		if _, ok := s.chunks.Get(r.hash); ok {
			arrived(numbers[i])
			refs[i] = ref{}
		}
	}
	group, groupCtx := errgroup.WithContext(ctx)
	for _, wanted := range s.plan(ctx, refs) {
		// A chunk is claimed only once its read can start, so demand never waits in this queue.
		if s.ahead.Acquire(groupCtx, 1) != nil {
			break
		}
		group.Go(func() error {
			defer s.ahead.Release(1)
			part := make([]ref, len(wanted))
			for i, w := range wanted {
				part[i] = refs[w.index]
			}
			_, err := s.fetchAll(groupCtx, part)
			for i := 0; err == nil && i < len(wanted); i++ {
				arrived(numbers[wanted[i].index])
			}
			if IsDamage(err) {
				return nil
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// resolve returns the refs of some chunks. It descends for all of them together,
// so that a level of the tree costs about one round trip.
func (s *Store) resolve(ctx context.Context, im Image, numbers []int64) ([]ref, error) {
	refs := make([]ref, len(numbers))
	for i, number := range numbers {
		if number >= 0 && number < s.chunkCount(im) {
			refs[i] = im.root
		}
	}
	for level := s.height(im); level > 0; level-- {
		var distinct []ref
		seen := map[ref]bool{}
		for _, r := range refs {
			if !seen[r] {
				distinct, seen[r] = append(distinct, r), true
			}
		}
		if err := s.loadNodes(ctx, distinct, level); err != nil {
			return nil, err
		}
		for i, r := range refs {
			if r.isZero() {
				continue
			}
			n, err := s.node(ctx, r, level)
			if err != nil {
				return nil, err
			}
			refs[i] = n[numbers[i]/span(level-1)%fanout]
		}
	}
	return refs, nil
}
