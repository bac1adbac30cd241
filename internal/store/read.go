package store

import (
	"context"
	"fmt"
	"io"
	"sync"
)

// Reader returns a reader that fetches and verifies only the chunks it is asked
// for. Its ReadAt is safe for concurrent use. Reads fail once ctx ends.
func (s *Store) Reader(ctx context.Context, im Image) *io.SectionReader {
	return io.NewSectionReader(&reader{ctx: ctx, store: s, image: im}, 0, max(im.Size, 0))
}

// ReadAll returns the image's verified content.
func (s *Store) ReadAll(ctx context.Context, im Image) ([]byte, error) {
	const limit = 16 << 30
	if im.Size < 0 || im.Size > limit {
		return nil, fmt.Errorf("an image of %d bytes cannot be read into memory: stream it", im.Size)
	}
	data := make([]byte, im.Size)
	if _, err := io.ReadFull(s.Reader(ctx, im), data); err != nil {
		return nil, err
	}
	return data, nil
}

type reader struct {
	ctx   context.Context
	store *Store
	image Image

	// The last chunk is kept, or small reads would each fetch it again.
	mu       sync.Mutex
	lastHash hash
	last     []byte
}

// ReadAt relies on the SectionReader to keep p within the image.
func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	size := r.store.chunkSize
	for done := 0; done < len(p); {
		first, skip := (offset+int64(done))/size, (offset+int64(done))%size
		part := p[done:min(int64(len(p)), int64(done)+fanout*size-skip)]
		refs, err := r.store.chunkRefs(r.ctx, r.image, first, int((skip+int64(len(part))+size-1)/size))
		if err != nil {
			return done, err
		}
		clear(part)
		r.mu.Lock()
		if r.last != nil && refs[0].hash == r.lastHash {
			copy(part, r.last[skip:])
			refs[0] = ref{}
		}
		r.mu.Unlock()
		err = r.store.loadAll(r.ctx, r.store.cache, refs, 0, func(i int, b blob) {
			at, chunk := int64(i)*size-skip, b.chunk
			copy(part[max(at, 0):], chunk[max(-at, 0):])
			if i == len(refs)-1 {
				r.mu.Lock()
				r.lastHash, r.last = refs[i].hash, append(r.last[:0], chunk...)
				r.mu.Unlock()
			}
		})
		if err != nil {
			return done, err
		}
		done += len(part)
	}
	return len(p), nil
}

func (s *Store) chunkRefs(ctx context.Context, im Image, first int64, count int) ([]ref, error) {
	if first < 0 || count < 0 || first > s.chunkCount(im)-int64(count) {
		return nil, fmt.Errorf("%d chunks from number %d are outside an image of %d bytes", count, first, im.Size)
	}
	refs := make([]ref, count)
	for done := 0; done < count; {
		at := first + int64(done)
		leaf, _, err := s.nodeAt(ctx, im, 1, at/fanout)
		if err != nil {
			return nil, err
		}
		done += copy(refs[done:], leaf[at%fanout:])
	}
	return refs, ctx.Err()
}
