package store

import (
	"bytes"
	"context"
)

// cacheBytes bounds the decompressed chunks that are kept in memory.
const cacheBytes = 64 << 20

// A fetch is a chunk that is in memory or on its way.
type fetch struct {
	done  chan struct{}
	chunk []byte // nil after done if the fetch failed
	// passing marks a chunk that was read ahead of a scan, which drops it again.
	passing bool
}

// Chunks returns count verified chunks of the image, starting with number first.
// A chunk of zeros is nil; any other has [ChunkSize] bytes, which the caller must
// not change. Chunks are cached by content, and concurrent calls share a fetch.
func (s *Store) Chunks(ctx context.Context, im Image, first int64, count int) ([][]byte, error) {
	refs, err := s.chunkRefs(ctx, im, first, count)
	if err != nil {
		return nil, err
	}
	fetches, err := s.fetchAll(ctx, refs, false)
	if err != nil {
		return nil, err
	}
	chunks := make([][]byte, count)
	for i, f := range fetches {
		if f == nil {
			continue
		}
		if chunks[i], err = s.await(ctx, f, refs[i]); err != nil {
			return nil, err
		}
	}
	return chunks, nil
}

// Scan is Chunks for data that is passing through: it uses the chunks that are in
// memory, but adds none. It calls each, perhaps concurrently, for every chunk that
// is not zeros, with bytes that are valid only during the call.
func (s *Store) Scan(ctx context.Context, im Image, first int64, count int, each func(i int, chunk []byte)) error {
	refs, err := s.chunkRefs(ctx, im, first, count)
	if err != nil {
		return err
	}
	for i, r := range refs {
		if r.isZero() {
			continue
		}
		f, ok := s.chunks.Peek(r.hash)
		s.count(ok)
		if !ok {
			continue
		}
		chunk, err := s.await(ctx, f, r)
		if err != nil {
			return err
		}
		each(i, chunk)
		if f.passing {
			s.chunks.Remove(r.hash)
		}
		refs[i] = ref{}
	}
	return s.loadAll(ctx, s.cache, refs, 0, func(i int, b blob) { each(i, b.chunk) })
}

func (s *Store) await(ctx context.Context, f *fetch, r ref) ([]byte, error) {
	select {
	case <-f.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if f.chunk != nil {
		return f.chunk, nil
	}
	// Another caller's failure may have been about its own context or another chunk.
	b, err := s.load(ctx, s.cache, r, 0)
	return b.chunk, err
}

// fetchAll returns a fetch for each chunk that is not zeros, and completes those that nobody had begun.
func (s *Store) fetchAll(ctx context.Context, refs []ref, passing bool) ([]*fetch, error) {
	fetches, mine := s.claim(refs, passing)
	err := s.loadAll(ctx, s.cache, mine, 0, func(i int, b blob) {
		fetches[i].chunk = bytes.Clone(b.chunk)
		close(fetches[i].done)
	})
	for i, r := range mine {
		if !r.isZero() && fetches[i].chunk == nil {
			s.chunks.Remove(r.hash)
			close(fetches[i].done)
		}
	}
	return fetches, err
}

// claim returns a fetch for each chunk that is not zeros, and the refs of those the caller must complete.
func (s *Store) claim(refs []ref, passing bool) (fetches []*fetch, mine []ref) {
	fetches, mine = make([]*fetch, len(refs)), make([]ref, len(refs))
	s.chunksMu.Lock()
	defer s.chunksMu.Unlock()
	for i, r := range refs {
		if r.isZero() {
			continue
		}
		var cached bool
		fetches[i], cached = s.chunks.Get(r.hash)
		if !cached {
			fetches[i], mine[i] = &fetch{done: make(chan struct{}), passing: passing}, r
			s.chunks.Add(r.hash, fetches[i])
		}
		s.count(cached)
	}
	return fetches, mine
}

// CacheCounts is how often a chunk that was asked for was in memory.
type CacheCounts struct {
	Hits   int64 `json:"hits"`
	Misses int64 `json:"misses"`
}

func (s *Store) count(hit bool) {
	if hit {
		s.hits.Add(1)
	} else {
		s.misses.Add(1)
	}
}

// Cache returns the counts since the store was opened.
func (s *Store) Cache() CacheCounts { return CacheCounts{s.hits.Load(), s.misses.Load()} }
