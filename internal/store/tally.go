package store

import (
	"context"
	"slices"
)

// A Tally adds up the stored bytes that some images need, counting each blob once.
// It goes by where blobs were first written, so a collection does not change it.
// It is not safe for concurrent use.
type Tally struct {
	store   *Store
	counted map[packID]*blobSet
	bytes   int64
}

// NewTally returns a tally of no images.
func (s *Store) NewTally() *Tally { return &Tally{store: s, counted: map[packID]*blobSet{}} }

// Bytes is the total so far.
func (t *Tally) Bytes() int64 { return t.bytes }

// Add counts an image. It reads no chunk, and only the nodes that are new to the tally.
// What lies below a lost node is left out. After an error, a second call goes on where this one stopped.
func (t *Tally) Add(ctx context.Context, im Image) error {
	return t.add(WithoutSearch(ctx), im.root, t.store.height(im))
}

func (t *Tally) has(r ref) bool {
	set := t.counted[r.pack]
	return r.isZero() || set != nil && set.has(r)
}

func (t *Tally) add(ctx context.Context, r ref, level int) error {
	if t.has(r) {
		return nil
	}
	if level > 0 {
		if err := t.addChildren(ctx, r, level); IsDamage(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
	if t.counted[r.pack] == nil {
		t.counted[r.pack] = &blobSet{}
	}
	t.counted[r.pack].add(r)
	t.bytes += int64(r.length)
	return nil
}

func (t *Tally) addChildren(ctx context.Context, r ref, level int) error {
	n, err := t.store.node(ctx, r, level)
	if err != nil {
		return err
	}
	if level > 1 {
		// This only saves round trips. Damage is met again below.
		if err := t.store.loadNodes(ctx, slices.DeleteFunc(slices.Clone(n[:]), t.has), level-1); IsOutage(err) {
			return err
		}
	}
	for _, child := range n {
		if err := t.add(ctx, child, level-1); err != nil {
			return err
		}
	}
	return ctx.Err()
}
