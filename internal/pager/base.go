package pager

import (
	"context"
	"errors"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const (
	// A working set must fit the store's chunk cache, or prefetch would evict its own work.
	maxTouchedChunks = 64 << 20 / store.ChunkSize
	maxTouchedRanges = 2048

	// A stream this long is a scan: caching it would cost time, and evict the working sets.
	minScan = 4 << 20 / store.ChunkSize
)

// A base reads a volume's image, and remembers what was read.
type base struct {
	source *store.Store
	image  store.Image
	hold   *hold // if set, it stands in for image
	stalls *stalls

	mu           sync.Mutex
	fetched      bitmap
	fetchedBytes int64
	touched      bitmap
	order        []int64
	streams      streams
}

func newBase(source *store.Store, image store.Image, stalls *stalls) *base {
	return &base{source: source, image: image, stalls: stalls, fetched: bitmap{}, touched: bitmap{}}
}

var zeroChunk [store.ChunkSize]byte

func chunksOf(p []byte, offset int64) (first, end int64) {
	return offset / store.ChunkSize, ceilDiv(offset+int64(len(p)), store.ChunkSize)
}

// fill makes one attempt to fill p. It reports which of the chunks were not zeros.
func (b *base) fill(ctx context.Context, image store.Image, p []byte, offset int64, scan bool) (stored []bool, err error) {
	first, end := chunksOf(p, offset)
	stored = make([]bool, end-first)
	deliver := func(i int, chunk []byte) {
		stored[i] = true
		overlap(p, offset, chunk, (first+int64(i))*store.ChunkSize)
	}
	if scan {
		err = b.source.Scan(ctx, image, first, len(stored), deliver)
	} else {
		var chunks [][]byte
		chunks, err = b.source.Chunks(ctx, image, first, len(stored))
		for i, chunk := range chunks {
			if chunk != nil {
				deliver(i, chunk)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	for i := range stored {
		if !stored[i] {
			overlap(p, offset, zeroChunk[:], (first+int64(i))*store.ChunkSize)
		}
	}
	return stored, nil
}

// peek fills p with one attempt, and without counting as use.
func (b *base) peek(ctx context.Context, p []byte, offset int64) error {
	return b.through(p, offset, func(image store.Image, p []byte, offset int64) error {
		_, err := b.fill(ctx, image, p, offset, false)
		return err
	})
}

// read fills p for a VM. It outwaits any failure but damage.
func (b *base) read(ctx context.Context, p []byte, offset int64, from caller) error {
	return b.through(p, offset, func(image store.Image, p []byte, offset int64) error { return b.readImage(ctx, image, p, offset, from) })
}

func (b *base) readImage(ctx context.Context, image store.Image, p []byte, offset int64, from caller) error {
	first, end := chunksOf(p, offset)
	b.mu.Lock()
	length, aheadFrom, aheadTo := b.streams.observe(first, end)
	b.mu.Unlock()
	if aheadTo > aheadFrom && b.source.Remote() {
		go func() { _ = b.source.ReadAhead(ctx, image, aheadFrom, aheadTo, b.arrived) }() // demand meets any failure again
	}
	// Reads of less than a chunk would each decompress it again.
	scan := length >= minScan && len(p) >= store.ChunkSize
	// A key can be put back, whereas a guest does not survive a failed read of its memory.
	mayPass := func(err error) bool { return store.IsOutage(err) || errors.Is(err, store.ErrKey) }
	return b.stalls.outwait(ctx, from, mayPass, func() error {
		stored, err := b.fill(ctx, image, p, offset, scan)
		b.mu.Lock()
		defer b.mu.Unlock()
		for i := range stored {
			if index := first + int64(i); stored[i] {
				b.noteFetched(index)
				if len(b.order) < maxTouchedChunks && b.touched.add(index) {
					b.order = append(b.order, index)
				}
			}
		}
		return err
	})
}

// noteFetched needs b.mu.
func (b *base) noteFetched(index int64) {
	if b.fetched.add(index) {
		b.fetchedBytes += min(store.ChunkSize, b.image.Size-index*store.ChunkSize)
	}
}

// prefetch warms the chunk cache, not the kernel's. The pager therefore still sees
// which chunks the VM really asks for, and cannot overwrite a page it has dirtied.
func (b *base) prefetch(ctx context.Context, ranges []Range) {
	var numbers []int64
	for _, r := range ranges {
		if r.Offset < 0 || r.Offset >= b.image.Size || r.Length <= 0 {
			continue
		}
		end := ceilDiv(r.Offset+min(r.Length, b.image.Size-r.Offset), store.ChunkSize)
		for index := r.Offset / store.ChunkSize; index < end && len(numbers) < maxTouchedChunks; index++ {
			numbers = append(numbers, index)
		}
	}
	// If this fails, whatever is needed will be demanded.
	_ = b.source.Prefetch(ctx, b.lowest(), numbers, b.arrived)
}

func (b *base) arrived(index int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.noteFetched(index)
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
