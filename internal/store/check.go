package store

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
)

// maxRememberedPacks keeps the cache of inner nodes' packs small when an image is badly scattered.
const maxRememberedPacks = 256

// Check returns nil if every pack that the image needs is whole at this moment
// and none of its blobs is known to be damaged. Another copy of a blob will do.
// Otherwise its error names a pack and wraps [ErrMissing] or [ErrCorrupt].
//
// It reads nodes it has not met before and the footer of each pack. It reads no
// chunk, except one marked as damaged, to see whether it has been repaired. It
// asks the store itself, and stores again what only the cache still has.
func (s *Store) Check(ctx context.Context, im Image) error {
	if err := im.validate(); err != nil || im.root.isZero() {
		return err
	}
	v, err := s.newSurvey(ctx)
	if err != nil {
		return err
	}
	return v.check(ctx, im.root, s.height(im))
}

// check descends only where a subtree uses a pack that is not sound.
func (v *survey) check(ctx context.Context, r ref, level int) error {
	if r.isZero() {
		return nil
	}
	if level > 0 {
		packs, err := v.store.packsUnder(ctx, r, level)
		if err == nil {
			err = v.inspect(ctx, packs)
		}
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(packs, func(id packID) bool { return !v.sound(ctx, id) }) {
			return nil
		}
	}
	err := v.present(ctx, r, level)
	if IsDamage(err) {
		err = v.store.findCopy(ctx, r, level, err, func(other ref) error { return v.present(ctx, other, level) })
	}
	if err != nil || level == 0 {
		return err
	}
	n, err := v.store.node(ctx, r, level)
	if err != nil {
		return err
	}
	for _, child := range n {
		if err := v.check(ctx, child, level-1); err != nil {
			return err
		}
	}
	return nil
}

func (v *survey) present(ctx context.Context, r ref, level int) error {
	if err := v.whole(ctx, r.pack); err != nil || !slices.Contains(v.damaged[r.pack], r.offset) {
		return err
	}
	_, err := v.store.loadAt(ctx, nil, r, level)
	if err == nil {
		v.store.unmarkDamaged(ctx, r.place)
	}
	return err
}

// packsUnder returns the packs named by r and everything below it. The answer never
// changes, so images that share nodes share the work.
func (s *Store) packsUnder(ctx context.Context, r ref, level int) ([]packID, error) {
	cache := s.innerPacks
	if level == 1 {
		cache = s.leafPacks
	}
	if packs, ok := cache.Get(r); ok {
		return packs, nil
	}
	n, err := s.node(ctx, r, level)
	if err != nil {
		return nil, err
	}
	if level > 1 {
		unseen := slices.DeleteFunc(slices.Clone(n[:]), func(r ref) bool { return s.leafPacks.Contains(r) || s.innerPacks.Contains(r) })
		if err := s.loadNodes(ctx, unseen, level-1); err != nil {
			return nil, err
		}
	}
	packs, seen := []packID{r.pack}, map[packID]bool{r.pack: true}
	for _, child := range n {
		if child.isZero() {
			continue
		}
		below := []packID{child.pack}
		if level > 1 {
			if below, err = s.packsUnder(ctx, child, level-1); err != nil {
				return nil, err
			}
		}
		for _, id := range below {
			if !seen[id] {
				packs, seen[id] = append(packs, id), true
			}
		}
	}
	if len(packs) <= maxRememberedPacks {
		cache.Add(r, packs)
	}
	return packs, nil
}

// Verify reads and hashes every node and chunk of the image, bypassing all caches,
// and then does what [Store.Check] does. Damage that it finds is recorded in the
// store, even when another copy lets it succeed.
func (s *Store) Verify(ctx context.Context, im Image) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(workers())
	var walk func(r ref, level int) error
	walk = func(r ref, level int) error {
		if r.isZero() {
			return nil
		}
		b, err := s.load(groupCtx, nil, r, level)
		if err != nil {
			return err
		}
		if level == 1 {
			group.Go(func() error { return s.loadAll(groupCtx, nil, b.node[:], 0, func(int, blob) {}) })
			return nil
		}
		for _, child := range b.node {
			if err := walk(child, level-1); err != nil {
				return err
			}
		}
		return nil
	}
	if err := im.validate(); err != nil {
		return err
	}
	group.Go(func() error { return walk(im.root, s.height(im)) })
	if err := group.Wait(); err != nil {
		return err
	}
	return s.Check(ctx, im)
}
