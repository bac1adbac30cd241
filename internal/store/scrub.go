package store

import (
	"context"
	"errors"
)

// Scrub hashes every blob in the store once, however many images share it, and
// records the damage, which [Store.Check] then reports. It returns how many
// packs are damaged. An error means that the scrub is incomplete.
func (s *Store) Scrub(ctx context.Context) (damagedPacks int, err error) {
	packs, err := s.listPacks(ctx)
	if err != nil {
		return 0, err
	}
	for _, p := range packs {
		switch err := s.scrubPack(ctx, p.id); {
		case errors.Is(err, ErrCorrupt):
			damagedPacks++
		case err != nil && !errors.Is(err, ErrMissing): // one that has just gone is for Check to notice
			return damagedPacks, err
		}
	}
	return damagedPacks, nil
}

func (s *Store) scrubPack(ctx context.Context, id packID) error {
	f, err := s.footer(ctx, id)
	if err != nil {
		return err
	}
	data := make([]byte, f.indexOffset+f.indexSize)
	if err := s.backend.readAt(ctx, id.name(), data, 0); err != nil {
		return packError(id, err)
	}
	index, err := parseIndex(f, data[f.indexOffset:])
	if err != nil {
		return packError(id, err)
	}
	for entry := index; len(entry) >= entrySize; entry = entry[entrySize:] {
		r, ok := index.find(id, hash(entry))
		if end := int64(r.offset) + int64(r.length); !ok || end > f.indexOffset || !s.decodes(data[r.offset:end], r.hash) {
			s.markDamaged(ctx, r.place)
			err = packError(id, errMismatch)
		}
	}
	return err
}

func (s *Store) decodes(frame []byte, want hash) bool {
	sum, ok := s.identify(frame)
	return ok && sum == want
}
