package pager

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const (
	// A working set must fit the store's chunk cache, or prefetch would evict its own work.
	maxTouchedChunks = 64 << 20 / store.ChunkSize
	maxTouchedRanges = 2048

	prefetchStep = 256 << 10 / store.ChunkSize
	// Prefetch gives way to demand for only so long, or a guest that faults
	// without pause, which needs it most, would get none.
	prefetchYield = time.Millisecond
)

// A source is the store as all volumes share it.
type source struct {
	*store.Store
	demand   atomic.Int64  // reads that a VM is waiting for
	prefetch chan struct{} // a slot for each prefetch step in progress
}

func newSource(s *store.Store) *source {
	return &source{Store: s, prefetch: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))}
}

// A base reads a volume's image, and remembers what was read.
type base struct {
	source *source
	image  store.Image
	stalls *stalls

	mu           sync.Mutex
	fetched      bitmap
	fetchedBytes int64
	touched      bitmap
	order        []int64
}

func newBase(src *source, image store.Image, stalls *stalls) *base {
	return &base{source: src, image: image, stalls: stalls, fetched: bitmap{}, touched: bitmap{}}
}

// peek fills p with one attempt, and without counting as use. It returns the chunks it read.
func (b *base) peek(ctx context.Context, p []byte, offset int64) ([][]byte, error) {
	first := offset / store.ChunkSize
	count := ceilDiv(offset+int64(len(p)), store.ChunkSize) - first
	chunks, err := b.source.Chunks(ctx, b.image, first, int(count))
	for i, chunk := range chunks {
		if chunk == nil {
			chunk = zeroChunk[:]
		}
		overlap(p, offset, chunk, (first+int64(i))*store.ChunkSize)
	}
	return chunks, err
}

var zeroChunk [store.ChunkSize]byte

// read fills p for a VM. It outwaits any failure but damage.
func (b *base) read(ctx context.Context, p []byte, offset int64, from caller) error {
	return b.stalls.outwait(ctx, from, store.IsOutage, func() error {
		b.source.demand.Add(1)
		defer b.source.demand.Add(-1)
		chunks, err := b.peek(ctx, p, offset)
		b.record(offset/store.ChunkSize, chunks, true)
		return err
	})
}

func (b *base) record(first int64, chunks [][]byte, demanded bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, chunk := range chunks {
		if chunk == nil {
			continue
		}
		index := first + int64(i)
		if b.fetched.add(index) {
			b.fetchedBytes += min(store.ChunkSize, b.image.Size-index*store.ChunkSize)
		}
		if demanded && len(b.order) < maxTouchedChunks && b.touched.add(index) {
			b.order = append(b.order, index)
		}
	}
}

// prefetch warms the chunk cache, not the kernel's. The pager therefore still sees
// which chunks the VM really asks for, and cannot overwrite a page it has dirtied.
func (b *base) prefetch(ctx context.Context, ranges []Range) {
	budget := int64(maxTouchedChunks)
	for _, r := range ranges {
		if r.Offset < 0 || r.Offset >= b.image.Size || r.Length <= 0 {
			continue
		}
		end := ceilDiv(r.Offset+min(r.Length, b.image.Size-r.Offset), store.ChunkSize)
		for first := r.Offset / store.ChunkSize; first < end && budget > 0; first += prefetchStep {
			count := min(prefetchStep, end-first, budget)
			budget -= count
			if err := b.prefetchChunks(ctx, first, count); err != nil && !store.IsDamage(err) {
				return // whatever is needed will be demanded
			}
		}
	}
}

func (b *base) prefetchChunks(ctx context.Context, first, count int64) error {
	b.mu.Lock()
	for count > 0 && b.fetched.has(first) {
		first, count = first+1, count-1
	}
	b.mu.Unlock()
	if count == 0 {
		return nil
	}
	select {
	case b.source.prefetch <- struct{}{}:
		defer func() { <-b.source.prefetch }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if b.source.demand.Load() > 0 {
		time.Sleep(prefetchYield)
	}
	chunks, err := b.source.Chunks(ctx, b.image, first, int(count))
	b.record(first, chunks, false)
	return err
}

// stats lists each run of touched chunks at the time that any of it was first touched.
func (b *base) stats() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	stats, listed := Stats{ReadBytes: b.fetchedBytes}, bitmap{}
	for _, start := range b.order {
		if listed.has(start) || len(stats.Touched) == maxTouchedRanges {
			continue
		}
		for start > 0 && b.touched.has(start-1) {
			start--
		}
		end := start
		for ; b.touched.has(end); end++ {
			listed.add(end)
		}
		offset := start * store.ChunkSize
		stats.Touched = append(stats.Touched, Range{offset, min(end*store.ChunkSize, b.image.Size) - offset})
	}
	return stats
}
