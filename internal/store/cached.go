package store

import (
	"context"
	"math/rand/v2"
	"slices"
)

const cacheSamples = 64

// Cached estimates how much of an image this host can read without the network,
// from 0 to 1. It looks up a fixed sample of chunks in the cache on disk, and
// never asks the store. A store in a directory has everything at hand.
//
// A lazy restore caches only what it touches, so a tenth can mean a warm host.
func (s *Store) Cached(ctx context.Context, im Image) float64 {
	if !s.remote || im.root.isZero() {
		return 1
	}
	found, source := 0, rand.New(rand.NewPCG(1, 1)) //nolint:gosec // every host takes the same sample
	for i := 0; i < cacheSamples && s.cache != nil && ctx.Err() == nil; i++ {
		if s.sampleIsCached(im, source.Uint64()) {
			found++
		}
	}
	return float64(found) / cacheSamples
}

// sampleIsCached follows the path that choice picks from the root to a chunk.
func (s *Store) sampleIsCached(im Image, choice uint64) bool {
	r := im.root
	for level := s.height(im); level > 0; level-- {
		n, ok := s.nodes.Peek(r)
		if !ok {
			b, ok := s.fromCache(s.cache, r, level)
			if !ok {
				return false
			}
			n = b.node
			s.nodes.Add(r, n)
		}
		children := slices.DeleteFunc(slices.Clone(n[:]), ref.isZero)
		if len(children) == 0 {
			return false
		}
		r, choice = children[choice%uint64(len(children))], choice/uint64(len(children))
	}
	return s.cache.has(r.place)
}
