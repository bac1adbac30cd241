package store

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/blake3"
)

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithAllLitEntropyCompression(true),
			zstd.WithWindowSize(128<<10),
			zstd.WithEncoderCRC(false)))
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil,
			zstd.WithDecoderConcurrency(0),
			zstd.WithDecoderMaxMemory(maxBlobSize),
			zstd.WithDecodeAllCapLimit(true)))
	})

	errMismatch = fmt.Errorf("%w: its content does not match its hash", ErrCorrupt)
)

// A blob is verified content: a chunk at level 0, otherwise a node.
type blob struct {
	chunk []byte
	node  *node
}

// decode decompresses a frame and verifies it against its hash.
func (s *Store) decode(frame []byte, want hash, level int) (blob, error) {
	limit := maxNodeSize
	if level == 0 {
		limit = int(s.chunkSize)
	}
	// The decoder takes its fast path only when it may overrun by 16 bytes.
	data, err := decoder().DecodeAll(frame, make([]byte, 0, limit+16))
	if err != nil {
		return blob{}, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	if level == 0 {
		if len(data) != limit || blake3.Sum256(data) != want {
			return blob{}, errMismatch
		}
		return blob{chunk: data}, nil
	}
	n, err := parseNode(data, level)
	if err != nil {
		return blob{}, err
	}
	if n.sum(level) != want {
		return blob{}, errMismatch
	}
	return blob{node: n}, nil
}

// loadAt reads a blob from exactly the place that r gives, and records it if it is damaged.
func (s *Store) loadAt(ctx context.Context, r ref, level int) (blob, error) {
	frame := make([]byte, r.length)
	if err := s.dir.readAt(ctx, r.pack.name(), frame, int64(r.offset)); err != nil {
		return blob{}, packError(r.pack, err)
	}
	b, err := s.decode(frame, r.hash, level)
	if errors.Is(err, ErrCorrupt) {
		s.markDamaged(ctx, r.place)
	}
	if err != nil {
		return blob{}, fmt.Errorf("pack %s, offset %d: %w", r.pack, r.offset, err)
	}
	return b, nil
}

// load reads any good copy of a blob, bypassing the caches.
func (s *Store) load(ctx context.Context, r ref, level int) (blob, error) {
	b, err := s.loadAt(ctx, r, level)
	if IsDamage(err) {
		err = s.findCopy(ctx, r, err, func(other ref) (err error) {
			b, err = s.loadAt(ctx, other, level)
			return err
		})
	}
	return b, err
}

// loadChunks is load for many chunks, with one read for each run of neighbours in a pack.
// It skips zero refs.
func (s *Store) loadChunks(ctx context.Context, refs []ref, each func(i int, chunk []byte)) error {
	var frames []byte
	for start, end := 0, 0; start < len(refs); start = end {
		end = start + 1
		first := refs[start]
		if first.isZero() {
			continue
		}
		size := first.length
		for ; end < len(refs) && size < maxBlobSize; end++ {
			if next := refs[end]; !next.isZero() && next.place != (place{first.pack, first.offset + size}) {
				break
			}
			size += refs[end].length
		}
		if cap(frames) < int(size) {
			frames = make([]byte, size)
		}
		runErr := s.dir.readAt(ctx, first.pack.name(), frames[:size], int64(first.offset))
		for i := start; i < end; i++ {
			r := refs[i]
			if r.isZero() {
				continue
			}
			b, err := blob{}, runErr
			if err == nil {
				b, err = s.decode(frames[r.offset-first.offset:][:r.length], r.hash, 0)
			}
			if err != nil {
				if b, err = s.load(ctx, r, 0); err != nil {
					return err
				}
			}
			each(i, b.chunk)
		}
	}
	return nil
}

var zeroNode node

// node returns the children of r, which the caller must not change.
func (s *Store) node(ctx context.Context, r ref, level int) (*node, error) {
	if r.isZero() {
		return &zeroNode, nil
	}
	if n, ok := s.nodes.Get(r); ok {
		return n, nil
	}
	b, err := s.load(ctx, r, level)
	if err != nil {
		return nil, err
	}
	s.nodes.Add(r, b.node)
	return b.node, nil
}

// nodeAt returns the image's index'th node at a level, and the ref to it.
func (s *Store) nodeAt(ctx context.Context, im Image, level int, index int64) (*node, ref, error) {
	r := im.root
	for at := max(s.height(im), level); ; at-- {
		n, err := s.node(ctx, r, at)
		if err != nil || at == level {
			return n, r, err
		}
		r = n[index/span(at-1-level)%fanout]
	}
}
