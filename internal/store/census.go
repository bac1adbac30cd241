package store

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// unknownKey is that of a pack whose footer cannot be read.
const unknownKey keyID = math.MaxUint64

// An Amount is some of the store's packs.
type Amount struct {
	Packs int
	Bytes int64
}

// A KeyUse is a data key, and what is under it.
type KeyUse struct {
	Amount
	ID, WrappedBy    string
	Current, Retired bool
	// Err says why a process that started now could not use a key that is not retired.
	Err error
}

// A Census says what is under which key.
type Census struct {
	Encrypted bool
	Keys      []KeyUse // the oldest first
	Plaintext Amount
	// Unknown is the packs whose footers are damaged, or that went while they were counted.
	Unknown Amount

	current keyID
}

// Stale returns how many packs are not known to be under the newest key.
func (c Census) Stale() int {
	stale := c.Plaintext.Packs + c.Unknown.Packs
	for _, key := range c.Keys {
		if !key.Current {
			stale += key.Packs
		}
	}
	return stale
}

// Census reads the footer of every pack. It needs no key.
func (s *Store) Census(ctx context.Context) (c Census, err error) {
	if c.Encrypted, err = s.Encrypted(ctx); err != nil {
		return c, err
	}
	list, err := s.listKeys(ctx)
	if err != nil {
		return c, err
	}
	amounts, err := s.amounts(ctx)
	if err != nil {
		return c, err
	}
	c.Plaintext, c.Unknown = amounts[noKey], amounts[unknownKey]
	delete(amounts, noKey)
	delete(amounts, unknownKey)
	if c.Encrypted {
		c.current = slices.Max(append(list.live(), noKey))
	}
	ids := slices.AppendSeq(list.live(), maps.Keys(amounts))
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		use := KeyUse{Amount: amounts[id], ID: id.String(), Current: id == c.current, Retired: list.retired[id]}
		if objects := list.objects[id]; len(objects) > 0 {
			use.WrappedBy, _, _ = strings.Cut(objects[0], ".")
		}
		if !use.Retired {
			use.Err = s.unwrap(ctx, list, id)
		}
		if IsOutage(use.Err) {
			return c, use.Err
		}
		c.Keys = append(c.Keys, use)
	}
	return c, nil
}

// onlyKey returns the newest key, if every pack is under it.
func (s *Store) onlyKey(ctx context.Context) (keyID, error) {
	census, err := s.Census(ctx)
	if stale := census.Stale(); err == nil && stale > 0 {
		err = fmt.Errorf("no key was deleted, since %d packs are not under the newest: run `cairn store encrypt` to finish", stale)
	}
	return census.current, err
}

func (s *Store) amounts(ctx context.Context) (map[keyID]Amount, error) {
	packs, err := s.listPacks(ctx)
	if err != nil {
		return nil, err
	}
	ids := make([]packID, len(packs))
	for i, p := range packs {
		ids[i] = p.id
	}
	keys, err := s.keysOf(ctx, ids)
	amounts := map[keyID]Amount{}
	for i, key := range keys {
		amounts[key] = Amount{amounts[key].Packs + 1, amounts[key].Bytes + packs[i].size}
	}
	return amounts, err
}

// keysOf returns the key of each pack.
func (s *Store) keysOf(ctx context.Context, packs []packID) ([]keyID, error) {
	keys := make([]keyID, len(packs))
	return keys, s.inParallel(ctx, len(packs), func(ctx context.Context, i int) error {
		f, err := s.footer(ctx, packs[i])
		keys[i] = f.key
		if IsDamage(err) {
			keys[i], err = unknownKey, nil
		}
		return err
	})
}

// requireKeys fails if one of the packs is under a key that is missing.
func (s *Store) requireKeys(ctx context.Context, packs []packID) error {
	if !s.encrypted.Load() || len(packs) == 0 {
		return nil
	}
	keys, err := s.keysOf(ctx, packs)
	if err != nil {
		return err
	}
	slices.Sort(keys)
	for _, id := range slices.Compact(keys) {
		if id == unknownKey {
			continue
		}
		if err := s.fetchKey(ctx, id); err != nil && !IsDamage(err) {
			return err
		}
	}
	return nil
}
