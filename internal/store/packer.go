package store

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/space"
)

// maxResident is how much of one image's new packs is left in the kernel's cache.
// More would push out the memory of running guests, and cost time to find room for.
const maxResident = 64 << 20

// maxPacksInFlight bounds the full packs that are being written, over all images.
const maxPacksInFlight = 4

// packBuffers has those of full packs that have been written.
var packBuffers sync.Pool

// A packer gathers one image's new blobs into packs. It is safe for concurrent use.
type packer struct {
	store  *Store
	stored atomic.Int64

	mu      sync.Mutex
	gate    *gate
	open    *packBuilder
	keys    []hash       // of the blobs in open
	pending map[hash]ref // blobs that are not durable yet
}

// A candidate is a compressed blob that was not found in the store.
type candidate struct {
	// key is what deduplication goes by. For a node it covers the children's places
	// too, or a new image could inherit the lost packs of an old one.
	key   hash
	hash  hash
	frame []byte
	ref   *ref // receives the result
}

func (s *Store) newPacker(ctx context.Context) (*packer, error) {
	g, err := s.newGate(ctx)
	if err != nil {
		return nil, err
	}
	return &packer{store: s, gate: g, open: newPackBuilder(nil, g.key), pending: map[hash]ref{}}, nil
}

// reusable reports whether a new image may point at r.
func (p *packer) reusable(ctx context.Context, r ref) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.gate.admits(ctx, r.pack)
}

func (p *packer) find(ctx context.Context, key hash) (ref, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if r, ok := p.pending[key]; ok {
		return r, true
	}
	r, ok := p.store.written.Get(key)
	return r, ok && p.gate.admits(ctx, r.pack)
}

// add places the blobs side by side, so that one read can fetch them.
func (p *packer) add(ctx context.Context, blobs ...candidate) error {
	p.mu.Lock()
	for _, b := range blobs {
		r, ok := p.pending[b.key]
		if !ok {
			r = p.open.add(b.hash, b.frame)
			p.pending[b.key], p.keys = r, append(p.keys, b.key)
		}
		*b.ref = r
	}
	if !p.open.full() {
		p.mu.Unlock()
		return nil
	}
	// The lock is kept meanwhile, so that the image's other leaves wait too.
	if err := p.store.packsInFlight.Acquire(ctx, 1); err != nil {
		p.mu.Unlock()
		return err
	}
	pack, keys := p.rotate()
	p.mu.Unlock()
	err := p.write(ctx, pack)
	// This comes before noteDurable, since a leaf that waits for this turn has the lock.
	p.store.packsInFlight.Release(1)
	if err != nil {
		return err // a request that has failed may still be reading the buffer
	}
	packBuffers.Put(&pack.data)
	p.noteDurable(keys)
	return nil
}

func (p *packer) rotate() (*packBuilder, []hash) {
	pack, keys := p.open, p.keys
	var buf []byte
	if spare, ok := packBuffers.Get().(*[]byte); ok {
		buf = *spare
	} else {
		buf = make([]byte, 0, cap(pack.data))
	}
	p.open, p.keys = newPackBuilder(buf, p.gate.key), nil
	return pack, keys
}

func (p *packer) write(ctx context.Context, pack *packBuilder) error {
	data := pack.finish()
	dir, local := p.store.backend.(directory)
	// Compaction does not come this way, and may use the reserve to free more.
	if local {
		if err := space.Measure(string(dir)).Check(int64(len(data))); err != nil {
			return fmt.Errorf("write pack %s: %w", pack.id, err)
		}
	}
	if err := p.store.putPack(ctx, pack, data); err != nil {
		return fmt.Errorf("write pack %s: %w", pack.id, err)
	}
	p.store.cache.write(place{pack: pack.id}, data[:len(pack.data)])
	stored := p.stored.Add(int64(len(data)))
	if stored > maxResident && local {
		dir.release(pack.id.name())
	}
	return nil
}

func (p *packer) noteDurable(keys []hash) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, key := range keys {
		p.store.written.Add(key, p.pending[key])
		delete(p.pending, key)
	}
}

// finish writes the last pack, and makes sure that no pack that was deduplicated
// against has gone meanwhile, nor the key. Every add must have returned.
func (p *packer) finish(ctx context.Context) error {
	if len(p.keys) > 0 {
		if err := p.write(ctx, p.open); err != nil {
			return err
		}
		p.noteDurable(p.keys)
	}
	var borrowed []packID
	for id, broken := range p.gate.broken {
		if broken == nil {
			borrowed = append(borrowed, id)
		}
	}
	checks := len(borrowed)
	if p.gate.key != nil && p.stored.Load() > 0 {
		checks++
	}
	return cmp.Or(p.store.inParallel(ctx, checks, func(ctx context.Context, i int) error {
		if i == len(borrowed) {
			return p.store.stillLive(ctx, p.gate.key.id)
		}
		_, err := p.store.footer(ctx, borrowed[i])
		return err
	}), ctx.Err())
}
