package store

import (
	"bytes"
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/zeebo/blake3"
	"golang.org/x/sync/errgroup"
)

// A writer derives a new image from a base. It rewrites leaves in parallel, then
// the nodes above them.
type writer struct {
	store  *Store
	base   Image
	packer *packer
	group  *errgroup.Group

	mu      sync.Mutex
	leaves  []change
	changed int64
}

// A change replaces the index'th blob of some level.
type change struct {
	index int64
	ref   ref
}

// newWriter also returns the context for its leaves, which ends when one fails.
func (s *Store) newWriter(ctx context.Context, base Image) (*writer, context.Context, error) {
	p, err := s.newPacker(ctx)
	if err != nil {
		return nil, nil, err
	}
	w := &writer{store: s, base: base, packer: p}
	w.group, ctx = errgroup.WithContext(ctx)
	w.group.SetLimit(workers())
	return w, ctx, nil
}

// workers is how many goroutines keep every core busy while some wait for the store.
func workers() int { return min(runtime.GOMAXPROCS(0), 16) + 4 }

var (
	zeros   [maxBlobSize]byte
	buffers = sync.Pool{New: func() any { return new([]byte) }}
)

// writeLeaf replaces some chunks, all in one leaf, with what content returns for each.
// That is needed only until the next call.
func (w *writer) writeLeaf(ctx context.Context, chunks []int64, content func(index int64) ([]byte, error)) error {
	index := chunks[0] / fanout
	old, oldRef, err := w.store.nodeAt(ctx, w.base, 1, index)
	if err != nil {
		return err
	}
	frames := buffers.Get().(*[]byte)
	defer buffers.Put(frames)
	*frames = (*frames)[:0]

	var (
		leaf    = *old
		fresh   []candidate
		changed int64
	)
	for _, number := range chunks {
		chunk, err := content(number)
		if err != nil {
			return err
		}
		slot := &leaf[number%fanout]
		var sum hash
		if !bytes.Equal(chunk, zeros[:len(chunk)]) {
			sum = blake3.Sum256(chunk)
		}
		if sum != slot.hash {
			changed += min(w.store.chunkSize, w.base.Size-number*w.store.chunkSize)
		}
		if sum == (hash{}) {
			*slot = ref{}
			continue
		}
		if sum == slot.hash && w.packer.reusable(ctx, *slot) {
			continue
		}
		var found bool
		*slot, found = w.packer.find(ctx, sum)
		if !found {
			start := len(*frames)
			*frames = compress(*frames, chunk)
			fresh = append(fresh, candidate{sum, sum, (*frames)[start:], slot})
		}
	}
	if err := w.packer.add(ctx, fresh...); err != nil {
		return err
	}
	r, err := w.writeNode(ctx, &leaf, 1, old, oldRef)
	if err != nil || r == oldRef {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leaves = append(w.leaves, change{index, r})
	w.changed += changed
	return nil
}

func (w *writer) writeNode(ctx context.Context, n *node, level int, old *node, oldRef ref) (r ref, err error) {
	if *n == zeroNode {
		return ref{}, nil
	}
	if *n == *old && w.packer.reusable(ctx, oldRef) {
		return oldRef, nil
	}
	data := n.encode(level)
	var key hash
	blake3.DeriveKey("cairn stored node 1", data, key[:])
	r, found := w.packer.find(ctx, key)
	if !found {
		err = w.packer.add(ctx, candidate{key, n.sum(level), encoder().EncodeAll(data, nil), &r})
	}
	return r, err
}

// finish waits for the leaves, and returns the image once all of it is durable.
func (w *writer) finish(ctx context.Context, size int64) (Image, error) {
	if err := w.group.Wait(); err != nil {
		return Image{}, err
	}
	im, changes := Image{Size: size, root: w.base.root}, w.leaves
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.index, b.index) })
	for level := 2; level <= w.store.height(im); level++ {
		var parents []change
		for len(changes) > 0 {
			index := changes[0].index / fanout
			old, oldRef, err := w.store.nodeAt(ctx, w.base, level, index)
			if err != nil {
				return Image{}, err
			}
			n := *old
			for ; len(changes) > 0 && changes[0].index/fanout == index; changes = changes[1:] {
				n[changes[0].index%fanout] = changes[0].ref
			}
			r, err := w.writeNode(ctx, &n, level, old, oldRef)
			if err != nil {
				return Image{}, err
			}
			parents = append(parents, change{index, r})
		}
		changes = parents
	}
	if len(changes) > 0 {
		im.root = changes[0].ref
	}
	if err := w.packer.finish(ctx); err != nil {
		return Image{}, err
	}
	return im, nil
}
