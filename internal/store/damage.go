package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/blake3"
)

func (p place) damagedName() string { return fmt.Sprintf("%s/%s.%d", damagedDir, p.pack, p.offset) }

// markDamaged tells every writer to stop deduplicating against the pack.
func (s *Store) markDamaged(ctx context.Context, p place) {
	if err := s.dir.put(context.WithoutCancel(ctx), p.damagedName(), nil); err != nil {
		s.unrecorded.Add(p, struct{}{})
	}
}

func (s *Store) unmarkDamaged(p place) {
	s.unrecorded.Remove(p)
	_ = s.dir.remove(p.damagedName()) // a stale mark only costs another look
}

// A survey holds what one operation has learnt of the packs' health. It is not
// safe for concurrent use.
type survey struct {
	store   *Store
	damaged map[packID][]uint32 // the offsets of blobs marked as damaged
	broken  map[packID]error    // nil for a pack that is whole
}

func (s *Store) newSurvey(ctx context.Context) (*survey, error) {
	names, err := s.dir.list(ctx, damagedDir)
	if err != nil {
		return nil, err
	}
	v := &survey{s, map[packID][]uint32{}, map[packID]error{}}
	for _, name := range names {
		pack, at, _ := strings.Cut(name, ".")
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

// whole returns nil if the pack is there at its full length.
func (v *survey) whole(ctx context.Context, id packID) error {
	err, known := v.broken[id]
	if !known {
		_, err = v.store.footer(ctx, id)
		v.broken[id] = err
	}
	return err
}

// sound reports whether nothing is known against the pack. It is the one gate on deduplication.
func (v *survey) sound(ctx context.Context, id packID) bool {
	return len(v.damaged[id]) == 0 && v.whole(ctx, id) == nil
}

// findCopy offers other copies of r to accept until one is taken. If none is, it
// returns cause, unless an outage may have hidden one.
func (s *Store) findCopy(ctx context.Context, r ref, cause error, accept func(ref) error) error {
	var outage error
	listed := false
	try := func(id packID) bool {
		if id == r.pack {
			return false
		}
		x, err := s.index(ctx, id)
		if err == nil {
			other, ok := x.find(id, r.hash)
			if !ok {
				return false
			}
			err = accept(other)
			listed = true
		}
		if err != nil && !IsDamage(err) && !errors.Is(err, ErrNewerFormat) {
			outage = err
		}
		return err == nil
	}

	known, _ := s.heirs.Get(r.pack)
	if slices.ContainsFunc(known, try) {
		return nil
	}
	recorded, err := s.recordedHeirs(ctx, r.pack)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(recorded, try) {
		s.heirs.Add(r.pack, recorded)
		return nil
	}

	names, err := s.dir.list(ctx, packsDir)
	if err != nil {
		return err
	}
	listing := hash(blake3.Sum256([]byte(strings.Join(names, "/"))))
	if before, _ := s.searched.Get(r); before == listing && outage == nil {
		return cause
	}
	for _, name := range names {
		if id, ok := parsePackID(strings.TrimSuffix(name, ".pack")); ok && try(id) {
			s.heirs.Add(r.pack, append(recorded, id))
			// The record only spares other readers this search.
			_ = s.dir.put(ctx, fmt.Sprintf("%s/%s.%s", copiesDir, r.pack, id), nil)
			return nil
		}
	}
	if outage != nil {
		return outage
	}
	if !listed {
		s.searched.Add(r, listing)
	}
	return cause
}

// recordedHeirs returns the packs recorded as holding copies from a pack, then theirs, and so on.
func (s *Store) recordedHeirs(ctx context.Context, id packID) ([]packID, error) {
	names, err := s.dir.list(ctx, copiesDir)
	if err != nil {
		return nil, err
	}
	family := []packID{id}
	for i := 0; i < len(family); i++ {
		prefix := family[i].String() + "."
		at, _ := slices.BinarySearch(names, prefix)
		for ; at < len(names) && strings.HasPrefix(names[at], prefix); at++ {
			if heir, ok := parsePackID(names[at][len(prefix):]); ok && !slices.Contains(family, heir) {
				family = append(family, heir)
			}
		}
	}
	return family[1:], nil
}
