package pager

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// maxSeals bounds the seals that await a commit. A newer one displaces the oldest.
const maxSeals = 4

// maxCommits bounds the commits that run at once, since each has a pack and its workers' buffers in memory.
const maxCommits = 8

var errSuperseded = errors.New("its layer is unknown, or was superseded by a later one: seal it again")

// A seal is a volume's content at one moment. Making one copies nothing. Instead a
// later write first moves the page it replaces aside, until the seal is committed.
type seal struct {
	layer Layer
	dirty bitmap // chunks written since the previous seal
	held  bool   // a hold has it

	unwritten bitmap   // pages written since, that were then still the base's
	saved     *overlay // the former content of other pages written since; nil until needed
	err       error    // why the seal can no longer be read
}

func (s *seal) failure() error {
	if s == nil {
		return nil
	}
	return s.err
}

// holder returns the overlay that has the page as of s, or nil if the base has it.
func (v *volume) holder(s *seal, page int64) *overlay {
	switch {
	case !v.live.present.has(page), s != nil && s.unwritten.has(page):
		return nil
	case s != nil && s.saved != nil && s.saved.present.has(page):
		return s.saved
	}
	return v.live
}

// preserve saves pages that are about to be overwritten. If it cannot, the seal
// fails rather than the write. But VMs run from a held one, so there the write waits for space.
func (s *seal) preserve(v *volume, first, end int64) error {
	if s.err != nil {
		return nil
	}
	holder := func(page int64) *overlay { return v.holder(s, page) }
	err := runs(first, end, holder, func(first, end int64, o *overlay) (err error) {
		for page := first; o == nil && page < end; page++ {
			s.unwritten.add(page)
		}
		if o != v.live {
			return nil
		}
		if s.saved == nil {
			if s.saved, err = newScratchOverlay(v.scratchDir, v.size); err != nil {
				return err
			}
			s.saved.allowance.shares = true
		}
		old := make([]byte, (end-first)*pageSize)
		if err := v.live.read(old, first*pageSize); err != nil {
			return err
		}
		return s.saved.write(old, first)
	})
	if s.held && isFull(err) {
		return fmt.Errorf("%w, and %w", err, errCannotHold)
	}
	if err != nil {
		s.release(fmt.Errorf("keep the sealed pages: %w", err))
	}
	return nil
}

func (s *seal) release(reason error) {
	if s.saved != nil {
		s.saved.close()
	}
	s.err, s.saved, s.unwritten = reason, nil, nil
}

// dropSeals releases the n oldest seals. It needs v.mu.
func (v *volume) dropSeals(n int) {
	for _, s := range v.seals[:n] {
		if !s.held {
			s.release(errSuperseded)
		}
	}
	v.seals = slices.Delete(v.seals, 0, n)
}

func (v *volume) seal() (Layer, error) {
	if v.live == nil {
		return 0, errors.New("it is read-only, and has nothing to seal")
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.lost != nil {
		return 0, fmt.Errorf("a write to it failed, so its content cannot be trusted: %w", v.lost)
	}
	// Random, so that a layer from before a restart cannot name one made after it.
	s := &seal{layer: Layer(rand.Uint64() | 1), dirty: v.dirty, unwritten: bitmap{}}
	v.seals, v.dirty = append(v.seals, s), bitmap{}
	if len(v.seals) > maxSeals {
		v.seals[1].dirty.merge(v.seals[0].dirty)
		v.dropSeals(1)
	}
	return s.layer, nil
}

// unseal drops every seal, once any commit that is under way has ended.
func (v *volume) unseal(ctx context.Context) error {
	select {
	case v.committing <- struct{}{}:
		defer func() { <-v.committing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if ctx.Err() != nil {
		return ctx.Err() // the caller has left, and may have sealed it again
	}
	for _, s := range v.seals {
		v.dirty.merge(s.dirty)
	}
	v.dropSeals(len(v.seals))
	return nil
}

func (v *volume) sealIndex(layer Layer) int {
	return slices.IndexFunc(v.seals, func(s *seal) bool { return s.layer == layer })
}

func (v *volume) commit(ctx context.Context, layer Layer) (Committed, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(v.ctx, cancel)()
	done, err := v.beginCommit(ctx)
	if err != nil {
		return Committed{}, err
	}
	defer done()
	if layer == v.lastLayer && layer != 0 {
		return v.last, nil // the caller missed the answer
	}
	return v.commitLayer(ctx, layer)
}

// beginCommit waits for the volume's turn, and then for the pager's.
func (v *volume) beginCommit(ctx context.Context) (done func(), _ error) {
	select {
	case v.committing <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := v.commits.Acquire(ctx, 1); err != nil {
		<-v.committing
		return nil, err
	}
	return func() {
		v.commits.Release(1)
		<-v.committing
	}, nil
}

func (v *volume) commitLayer(ctx context.Context, layer Layer) (Committed, error) {
	var s *seal
	dirty := bitmap{}
	v.mu.RLock()
	for _, s = range v.seals[:v.sealIndex(layer)+1] {
		dirty.merge(s.dirty)
	}
	v.mu.RUnlock()
	if s == nil {
		return Committed{}, errSuperseded
	}

	result, err := v.store(ctx, s, dirty)
	if err != nil {
		return Committed{}, err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.lastLayer, v.last = layer, result
	v.dropSeals(v.sealIndex(layer) + 1)
	return result, nil
}

// store builds on the previous commit if it can. Only the base is kept from collection
// while the volume is open, but all that the commits have added to it is still here.
func (v *volume) store(ctx context.Context, s *seal, dirty bitmap) (Committed, error) {
	root, err := v.base.stored()
	if err != nil {
		return Committed{}, err
	}
	extensible, err := v.base.source.CanExtend(ctx, v.latest(), root)
	if err != nil {
		return Committed{}, err
	}
	if extensible {
		if result, err := v.update(ctx, s, v.latest(), dirty); !store.IsDamage(err) || v.lastLayer == 0 {
			return result, err
		}
	}
	result, err := v.update(ctx, s, root, v.writtenChunks())
	result.ChangedBytes = min(result.ChangedBytes, dirty.count()*store.ChunkSize)
	return result, err
}

// latest returns the latest commit's image, or else the base's. It needs v.mu or v.committing.
func (v *volume) latest() store.Image {
	if v.lastLayer == 0 {
		return v.base.lowest()
	}
	return v.last.Image
}

// update stores some chunks as of s over an image, and checks that the result is whole.
func (v *volume) update(ctx context.Context, s *seal, over store.Image, chunks bitmap) (Committed, error) {
	readBase := func(p []byte, offset int64) error { return v.base.peek(ctx, p, offset) }
	updated, err := v.base.source.Update(ctx, over, slices.Collect(chunks.all()), func(p []byte, offset int64) error {
		return v.readAsOf(s, p, offset, readBase)
	})
	if err == nil {
		err = v.base.source.Check(ctx, updated.Image)
	}
	return Committed(updated), err
}

func (v *volume) writtenChunks() bitmap {
	v.mu.RLock()
	defer v.mu.RUnlock()
	chunks := bitmap{}
	for page := range v.live.present.all() {
		chunks.add(page / pagesPerChunk)
	}
	return chunks
}

// pending returns the latest commit's image, and the size of the chunks written since.
func (v *volume) pending() Committed {
	v.mu.RLock()
	defer v.mu.RUnlock()
	dirty := bitmap{}
	dirty.merge(v.dirty)
	for _, s := range v.seals {
		dirty.merge(s.dirty)
	}
	return Committed{Image: v.latest(), ChangedBytes: dirty.count() * store.ChunkSize}
}
