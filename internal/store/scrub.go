package store

import (
	"context"
	"errors"
	"slices"
)

// Scrub hashes every blob in the store once, however many images share it, and
// records the damage, which [Store.Check] then reports. It returns how many
// packs are damaged. It also mends the copies of the data keys. An error means that the scrub is incomplete.
func (s *Store) Scrub(ctx context.Context) (damagedPacks int, err error) {
	if err := s.mendKeys(ctx); err != nil {
		return 0, err
	}
	packs, err := s.listPacks(ctx)
	if err != nil {
		return 0, err
	}
	for _, p := range packs {
		data, index, err := s.readPackWhole(ctx, p.id)
		if err == nil {
			err = s.verifyBlobs(ctx, data, slices.Collect(index.refs(p.id)))
		}
		switch {
		case errors.Is(err, ErrCorrupt):
			damagedPacks++
		case err != nil && !errors.Is(err, ErrMissing): // one that has just gone is for Check to notice
			return damagedPacks, err
		}
	}
	return damagedPacks, nil
}

// readPackWhole returns a pack's blobs and its index, from the store itself.
func (s *Store) readPackWhole(ctx context.Context, id packID) ([]byte, packIndex, error) {
	f, err := s.footer(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	data := make([]byte, f.indexOffset+f.indexSize)
	if err := s.readPack(ctx, place{pack: id}, data); err != nil {
		return nil, nil, err
	}
	index, err := s.openIndex(ctx, id, f, data[f.indexOffset:])
	if err != nil {
		return nil, nil, packError(id, err)
	}
	return data[:f.indexOffset], index, nil
}

// verifyBlobs hashes some of a pack's blobs, and records each that is damaged.
func (s *Store) verifyBlobs(ctx context.Context, data []byte, blobs []ref) (err error) {
	var buf []byte
	for _, r := range blobs {
		var sum hash
		if end := int64(r.offset) + int64(r.length); end <= int64(len(data)) {
			frame, _ := s.unseal(data[r.offset:end], r.place, &buf) // opening the index fetched the key, so a failure is damage
			sum, _ = s.identify(frame)
		}
		if sum != r.hash || !r.valid() {
			s.markDamaged(ctx, r.place)
			err = packError(r.pack, errMismatch)
		}
	}
	return err
}
