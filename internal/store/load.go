package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// remoteRequests bounds the requests that one operation has in flight.
	remoteRequests = 64
	// remoteGap is the most that is fetched and thrown away to save a request.
	remoteGap = 16 << 10

	maxRunSize = 512 << 10
)

// The functions here take the cache to go through, which is nil to ask the store itself.

func (s *Store) fromCache(via *cache, r ref, level int) (blob, bool) {
	if via == nil {
		return blob{}, false
	}
	frame := make([]byte, r.length)
	if !via.read(r.place, frame) {
		return blob{}, false
	}
	b, err := s.decodeStored(frame, r, level, nil)
	return b, err == nil
}

// loadAt reads a blob from exactly the place that r gives, and records it if it is damaged.
func (s *Store) loadAt(ctx context.Context, via *cache, r ref, level int) (blob, error) {
	if b, ok := s.fromCache(via, r, level); ok {
		return b, nil
	}
	frame := make([]byte, r.length)
	if err := s.readPack(ctx, r.place, frame); err != nil {
		return blob{}, err
	}
	if err := s.fetchKeyOf(ctx, frame, r.place); err != nil {
		return blob{}, fmt.Errorf("pack %s: %w", r.pack, err)
	}
	b, err := s.decodeStored(frame, r, level, nil)
	if errors.Is(err, ErrCorrupt) {
		s.markDamaged(ctx, r.place)
	}
	if err != nil {
		return blob{}, fmt.Errorf("pack %s, offset %d: %w", r.pack, r.offset, err)
	}
	via.write(r.place, frame)
	return b, nil
}

func (s *Store) readPack(ctx context.Context, at place, p []byte) error {
	if err := s.backend.readAt(ctx, at.pack.name(), p, int64(at.offset)); err != nil {
		return packError(at.pack, err)
	}
	return nil
}

// load reads any good copy of a blob.
func (s *Store) load(ctx context.Context, via *cache, r ref, level int) (blob, error) {
	if moved := s.locate(ctx, r); moved != r {
		if b, err := s.loadAt(ctx, via, moved, level); !IsDamage(err) {
			return b, err
		}
	}
	b, err := s.loadAt(ctx, via, r, level)
	if IsDamage(err) {
		err = s.findCopy(ctx, r, level, err, func(other ref) (err error) {
			b, err = s.loadAt(ctx, via, other, level)
			return err
		})
	}
	return b, err
}

// A want is a blob, where it is thought to be, and its index in a request.
type want struct {
	ref
	index int
}

// A run is blobs that one read can fetch, in the order of their offsets.
type run []want

func (r run) size() uint32 {
	last := r[len(r)-1]
	return last.offset + last.length - r[0].offset
}

func (r run) frame(data []byte, w want) []byte { return data[w.offset-r[0].offset:][:w.length] }

// firstIndex tells how soon the run is needed.
func (r run) firstIndex() int {
	return slices.MinFunc(r, func(a, b want) int { return cmp.Compare(a.index, b.index) }).index
}

// plan groups the refs that are not zero into runs, the one that is needed first coming first.
func (s *Store) plan(ctx context.Context, refs []ref) (runs []run) {
	wants := make([]want, 0, len(refs))
	for i, r := range refs {
		if !r.isZero() {
			wants = append(wants, want{s.locate(ctx, r), i})
		}
	}
	slices.SortFunc(wants, func(a, b want) int {
		return cmp.Or(a.pack.compare(b.pack), cmp.Compare(a.offset, b.offset), cmp.Compare(a.length, b.length))
	})
	var gap int64
	if s.remote {
		gap = remoteGap
	}
	joins := func(r run, next want) bool {
		last := r[len(r)-1]
		between := int64(next.offset) - int64(last.offset) - int64(last.length)
		return next.ref == last.ref || next.pack == last.pack && between >= 0 && between <= gap && r.size() < maxRunSize
	}
	for len(wants) > 0 {
		n := 1
		for n < len(wants) && joins(wants[:n], wants[n]) {
			n++
		}
		runs, wants = append(runs, wants[:n]), wants[n:]
	}
	slices.SortFunc(runs, func(a, b run) int { return a.firstIndex() - b.firstIndex() })
	return runs
}

// loadAll is load for many blobs of one level, with one read for each run. It
// skips zero refs, and may call each concurrently. A chunk is valid only during that call.
func (s *Store) loadAll(ctx context.Context, via *cache, refs []ref, level int, each func(i int, b blob)) error {
	runs := s.plan(ctx, refs)
	return s.inParallel(ctx, len(runs), func(ctx context.Context, i int) error {
		rest, err := s.readRun(ctx, via, runs[i], level, each)
		if len(rest) == 0 || err != nil && !IsDamage(err) {
			return err
		}
		// Loading one may show where its neighbours have moved.
		b, err := s.load(ctx, via, refs[rest[0].index], level)
		if err != nil {
			return err
		}
		each(rest[0].index, b)
		again := make([]ref, len(refs))
		for _, w := range rest[1:] {
			again[w.index] = refs[w.index]
		}
		return s.loadAll(ctx, via, again, level, each)
	})
}

// readRun returns the blobs that it could not read where they were thought to be.
func (s *Store) readRun(ctx context.Context, via *cache, r run, level int, each func(i int, b blob)) (run, error) {
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	room := s.decodeRoom()
	*buf = slices.Grow((*buf)[:0], room+int(r.size()))
	scratch, data := (*buf)[:0:room], (*buf)[room:room+int(r.size())]
	deliver := func() (rest run) {
		for _, w := range r {
			if b, err := s.decodeStored(r.frame(data, w), w.ref, level, scratch); err == nil {
				each(w.index, b)
			} else {
				rest = append(rest, w)
			}
		}
		return rest
	}
	if via.read(r[0].place, data) {
		r = deliver()
		if len(r) == 0 {
			return nil, nil
		}
		data = data[:r.size()]
	}
	if err := s.readPack(ctx, r[0].place, data); err != nil {
		return r, err
	}
	rest := deliver()
	// What lies between the blobs is unverified, and must not replace a good cached copy.
	for start, end := 0, 1; via != nil && len(rest) == 0 && start < len(r); start, end = end, end+1 {
		for end < len(r) && r[end].offset <= r[end-1].offset+r[end-1].length {
			end++
		}
		via.write(r[start].place, data[r[start].offset-r[0].offset:][:r[start:end].size()])
	}
	return rest, nil
}

// inParallel runs n requests, side by side if the store is remote, and stops at the first error.
func (s *Store) inParallel(ctx context.Context, n int, request func(ctx context.Context, i int) error) error {
	if n == 1 || !s.remote {
		for i := range n {
			if err := request(ctx, i); err != nil {
				return err
			}
		}
		return nil
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(remoteRequests)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return request(groupCtx, i) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
