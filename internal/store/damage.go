package store

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func (p place) damagedName() string { return fmt.Sprintf("%s%s.%d", damagedPrefix, p.pack, p.offset) }

// markDamaged tells every writer to stop deduplicating against the pack.
func (s *Store) markDamaged(ctx context.Context, p place) {
	if err := s.backend.put(context.WithoutCancel(ctx), p.damagedName(), nil); err != nil {
		s.unrecorded.Add(p, struct{}{})
	}
}

func (s *Store) unmarkDamaged(ctx context.Context, p place) {
	s.unrecorded.Remove(p)
	_ = s.backend.remove(ctx, p.damagedName()) // a stale mark only costs another look
}

// A survey holds what one operation has learnt of the packs' health. It is not
// safe for concurrent use.
type survey struct {
	store   *Store
	damaged map[packID][]uint32 // the offsets of blobs marked as damaged
	broken  map[packID]error    // nil for a pack that is whole
	keys    map[packID]keyID    // of the packs whose footers have been read
}

func (s *Store) newSurvey(ctx context.Context) (*survey, error) {
	marks, err := s.backend.list(ctx, damagedPrefix)
	if err != nil {
		return nil, err
	}
	v := &survey{s, map[packID][]uint32{}, map[packID]error{}, map[packID]keyID{}}
	for _, mark := range marks {
		pack, at, _ := strings.Cut(mark.name, ".")
		offset, err := strconv.ParseUint(at, 10, 32)
		if id, ok := parsePackID(pack); ok && err == nil {
			v.damaged[id] = append(v.damaged[id], uint32(offset))
		}
	}
	for _, p := range s.unrecorded.Keys() {
		v.damaged[p.pack] = append(v.damaged[p.pack], p.offset)
	}
	return v, nil
}

// usableFooter also fails if the pack's key is missing or gone.
func (s *Store) usableFooter(ctx context.Context, id packID) (footer, error) {
	f, err := s.footer(ctx, id)
	if err != nil {
		return f, err
	}
	if err := s.fetchKey(ctx, f.key); err != nil {
		return f, packError(id, err)
	}
	return f, nil
}

// whole returns nil if the pack is there at its full length, and can be decrypted.
func (v *survey) whole(ctx context.Context, id packID) error {
	err, known := v.broken[id]
	if !known {
		var f footer
		f, err = v.store.usableFooter(ctx, id)
		v.broken[id], v.keys[id] = err, f.key
	}
	return err
}

// sound reports whether nothing is known against the pack.
func (v *survey) sound(ctx context.Context, id packID) bool {
	return len(v.damaged[id]) == 0 && v.whole(ctx, id) == nil
}

// inspect learns whether some packs are whole, with one round trip for many.
func (v *survey) inspect(ctx context.Context, packs []packID) error {
	unknown := slices.DeleteFunc(slices.Clone(packs), func(id packID) bool { _, known := v.broken[id]; return known })
	footers, results := make([]footer, len(unknown)), make([]error, len(unknown))
	err := v.store.inParallel(ctx, len(unknown), func(ctx context.Context, i int) error {
		footers[i], results[i] = v.store.usableFooter(ctx, unknown[i])
		if IsOutage(results[i]) {
			return results[i]
		}
		return nil
	})
	for i := 0; err == nil && i < len(unknown); i++ {
		v.broken[unknown[i]], v.keys[unknown[i]] = results[i], footers[i].key
	}
	return err
}
