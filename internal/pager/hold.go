package pager

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

var (
	errUnstored = errors.New("the capture that it started from has not been stored yet")
	errReleased = fmt.Errorf("its hold is %w", ErrNotOpen)
)

// A hold is a seal that other volumes have as their base, until an image takes its
// place. It outlasts later commits of its volume and the volume's closing, but not the pager.
type hold struct {
	of   *volume
	seal *seal
	note []byte
	// image is set before the seal is let go, so a read that fails for that finds it.
	image    atomic.Pointer[store.Image]
	released atomic.Bool
}

func (v *volume) hold(layer Layer, note []byte) (*hold, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	i := v.sealIndex(layer)
	if i < 0 || v.seals[i].held {
		return nil, errSuperseded
	}
	s := v.seals[i]
	if s.err != nil {
		return nil, s.err
	}
	s.held, v.held = true, append(v.held, s)
	return &hold{of: v, seal: s, note: note}, nil
}

// letGo frees the seal's pages, and those of a closed volume that only it kept. It can be repeated.
func (h *hold) letGo() {
	v, s := h.of, h.seal
	v.mu.Lock()
	defer v.mu.Unlock()
	if !s.held {
		return
	}
	s.held, v.held = false, slices.DeleteFunc(v.held, func(other *seal) bool { return other == s })
	// Otherwise it is an ordinary seal again, which its volume's next commit includes.
	if v.sealIndex(s.layer) < 0 {
		s.release(errReleased)
	}
	if v.closed && len(v.held) == 0 {
		v.live.close()
	}
}

// commit counts as its volume's own, unless a later one has overtaken it. It never repeats
// an earlier answer, whose image may have been collected since.
func (h *hold) commit(ctx context.Context) (Committed, error) {
	v := h.of
	done, err := v.beginCommit(ctx)
	if err != nil {
		return Committed{}, err
	}
	defer done()
	v.mu.RLock()
	failure := h.seal.err
	v.mu.RUnlock()
	if failure != nil {
		return Committed{}, fmt.Errorf("%w: %w", errReleased, failure)
	}
	if result, err := v.commitLayer(ctx, h.seal.layer); !errors.Is(err, errSuperseded) {
		return result, err
	}
	root, err := v.base.stored()
	if err != nil {
		return Committed{}, err
	}
	return v.update(ctx, h.seal, root, v.writtenChunks())
}

// stored returns the image that has all of the base.
func (b *base) stored() (store.Image, error) {
	if b.hold == nil {
		return b.image, nil
	}
	released := b.hold.released.Load()
	if image := b.hold.image.Load(); image != nil {
		return *image, nil
	}
	if released {
		return store.Image{}, errReleased
	}
	return store.Image{}, errUnstored
}

// lowest returns the image that is under any holds.
func (b *base) lowest() store.Image {
	if image, err := b.stored(); err == nil {
		return image
	}
	return b.hold.of.base.lowest()
}

func (b *base) isZero() bool { return b.hold == nil && b.image == store.Zero(b.image.Size) }

// through fills p from any holds, and leaves to read the parts that they lack.
func (b *base) through(p []byte, offset int64, read func(store.Image, []byte, int64) error) error {
	if image, err := b.stored(); err == nil {
		return read(image, p, offset)
	}
	under := b.hold.of
	err := under.readAsOf(b.hold.seal, p, offset, func(p []byte, offset int64) error { return under.base.through(p, offset, read) })
	if image := b.hold.image.Load(); err != nil && image != nil {
		return read(*image, p, offset)
	}
	return err
}
