package store

import (
	"cmp"
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"
)

// aheadBytes bounds the reads that run ahead of demand, over all images. More would
// share a slow link among them, and delay those that are needed first.
const aheadBytes = 2 << 20

// aheadCost is the part of aheadBytes that a read takes. A local one is all
// computation, so half of the cores are left to the guests.
func (s *Store) aheadCost(r run) int64 {
	if s.remote {
		return min(max(int64(r.size()), aheadBytes/remoteRequests), aheadBytes)
	}
	return aheadBytes / int64(max(1, runtime.GOMAXPROCS(0)/2))
}

// Remote reports whether each read that misses the caches costs a round trip.
func (s *Store) Remote() bool { return s.remote }

// Prefetch brings some of an image's chunks into memory, for [Store.Chunks] and [Store.Scan]
// to find. It joins neighbours in a pack into one read, and starts the reads in the order
// of numbers. It calls arrived, perhaps concurrently, for each chunk that is not zeros.
//
// It passes over damaged chunks, and gives up at any other failure.
func (s *Store) Prefetch(ctx context.Context, im Image, numbers []int64, arrived func(number int64)) error {
	return s.prefetch(ctx, im, numbers, false, arrived)
}

// ReadAhead is Prefetch for a range of chunks that a Scan is about to reach, and will drop from memory.
func (s *Store) ReadAhead(ctx context.Context, im Image, first, end int64, arrived func(number int64)) error {
	var numbers []int64
	for ; first < end; first++ {
		numbers = append(numbers, first)
	}
	return s.prefetch(ctx, im, numbers, true, arrived)
}

func (s *Store) prefetch(ctx context.Context, im Image, numbers []int64, passing bool, arrived func(number int64)) error {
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
		cost := s.aheadCost(wanted)
		if s.ahead.Acquire(groupCtx, cost) != nil {
			break
		}
		group.Go(func() error {
			defer s.ahead.Release(cost)
			part := make([]ref, len(wanted))
			for i, w := range wanted {
				part[i] = refs[w.index]
			}
			_, err := s.fetchAll(groupCtx, part, passing)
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
