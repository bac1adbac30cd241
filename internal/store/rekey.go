package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
)

// A store changes its key, or gets its first, in these steps. Each can be repeated,
// and the store works if they stop anywhere.
//
//  1. Encrypt or AddDataKey. Writers that start after this use the new key.
//  2. Wait for the writers that had started, and ForbidPlaintext.
//  3. Run collections with [Collection.Rewrite], until a Census finds nothing stale.
//  4. Wait for backups that may have copied a stale pack, and RetireKeys.

const generationShift = 48

// AddDataKey makes a data key, wrapped by the first wrapping key.
func (s *Store) AddDataKey(ctx context.Context) error {
	wrappers, _ := s.keys.held()
	if len(wrappers) == 0 {
		return fmt.Errorf("%w: the store was opened with no wrapping key", ErrKey)
	}
	list, err := s.listKeys(ctx)
	if err != nil {
		return err
	}
	generation := slices.Max(append(list.live(), noKey))>>generationShift + 1
	if generation > math.MaxUint16 {
		return fmt.Errorf("the store has had %d data keys, which is the most that it can", math.MaxUint16)
	}
	random := make([]byte, 8+32)
	_, _ = rand.Read(random) // documented never to fail
	id := generation<<generationShift | keyID(binary.LittleEndian.Uint64(random))>>(64-generationShift)
	return s.saveKey(ctx, &dataKey{id, random[8:], wrappers[0]})
}

func (s *Store) saveKey(ctx context.Context, key *dataKey) error {
	for _, name := range key.names() {
		if err := s.backend.put(ctx, name, key.wrapper.Seal(key.id.context(), key.secret)); err != nil {
			return err
		}
	}
	return nil
}

// mendKeys stores again each copy of a data key that is lost or has changed, if the process holds the key.
func (s *Store) mendKeys(ctx context.Context) error {
	_, keys := s.keys.held()
	if len(keys) == 0 {
		return nil
	}
	list, err := s.listKeys(ctx)
	if err != nil {
		return err
	}
	for _, key := range slices.DeleteFunc(keys, func(k *dataKey) bool { return list.retired[k.id] }) {
		for _, name := range key.names() {
			secret, err := s.readKeyObject(ctx, key, name)
			if err == nil && !bytes.Equal(secret, key.secret) {
				// In a directory, put leaves an object that exists.
				err = errors.Join(s.backend.remove(ctx, name), s.backend.put(ctx, name, key.wrapper.Seal(key.id.context(), key.secret)))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Encrypt has new data encrypted, and makes release 0.1.0 refuse the store. What is stored stays as it is.
func (s *Store) Encrypt(ctx context.Context) error {
	if encrypted, err := s.Encrypted(ctx); err != nil || encrypted {
		return err
	}
	// The key comes first, since an encrypted store with no key has lost it.
	if err := s.AddDataKey(ctx); err != nil {
		return err
	}
	if err := raiseFormat(ctx, s.backend, "store"); err != nil {
		return err
	}
	encrypted, err := s.Encrypted(ctx)
	if err == nil && !encrypted {
		err = errors.New("the store did not take its new format: try again")
	}
	return err
}

// ForbidPlaintext fails the writers that began before the store was encrypted.
func (s *Store) ForbidPlaintext(ctx context.Context) error {
	return s.backend.put(ctx, noKey.retiredName(), nil)
}

var (
	errLatePlaintext = errors.New("the store was encrypted while this was being written: try again")
	errLateKey       = errors.New("the store's key was rotated while this was being written: try again")
)

// stillLive fails a writer whose key has been retired since it began.
func (s *Store) stillLive(ctx context.Context, id keyID) error {
	switch retired, err := s.isRetired(ctx, id); {
	case !retired:
		return err
	case id == noKey:
		return errLatePlaintext
	}
	return errLateKey
}

// putPack writes a finished pack. For plaintext it asks both before and after, so
// that a conversion either lists the pack or has its writer take it back.
func (s *Store) putPack(ctx context.Context, pack *packBuilder, data []byte) error {
	allowed := func() error {
		if pack.key != noKey {
			return nil
		}
		return s.stillLive(ctx, noKey)
	}
	if err := allowed(); err != nil {
		return err
	}
	if err := s.backend.put(ctx, pack.id.name(), data); err != nil {
		return err
	}
	err := allowed()
	if err != nil {
		err = errors.Join(err, s.backend.remove(context.WithoutCancel(ctx), pack.id.name()))
	}
	return err
}

// minRewrite is the least that one collection rewrites, if so much is stale.
const minRewrite = 1 << 30

// Rewrite has stale packs compacted however full they are: about an eighth of a large
// store, so that it need not have room for itself twice. Call it before Mark.
func (c *Collection) Rewrite(ctx context.Context) error {
	ids := slices.Collect(maps.Keys(c.packs))
	keys, err := c.store.keysOf(ctx, ids)
	if err != nil || c.key == nil {
		return err
	}
	var room int64
	for _, u := range c.packs {
		room += u.size / 8
	}
	room = max(room, minRewrite)
	for i, id := range ids {
		if u := c.packs[id]; keys[i] != c.key.id && room > 0 {
			u.mustGo, room = true, room-u.size
		}
	}
	return nil
}

// RetireKeys deletes the data keys before the newest. It refuses while a pack may be under one.
//
// It counts the packs again once the keys are marked, and a writer looks for the mark once
// its packs are stored. So either a late pack keeps its key, or its writer fails.
func (s *Store) RetireKeys(ctx context.Context) error {
	current, err := s.onlyKey(ctx)
	if err != nil {
		return err
	}
	list, err := s.listKeys(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(list.objects, func(id keyID, _ []string) bool { return id >= current })
	for id := range list.objects {
		if err := s.backend.put(ctx, id.retiredName(), nil); err != nil {
			return err
		}
	}
	if _, err := s.onlyKey(ctx); err != nil {
		return err
	}
	for id, objects := range list.objects {
		for _, rest := range objects {
			if err := s.backend.remove(ctx, keysPrefix+id.String()+"."+rest); err != nil {
				return err
			}
		}
	}
	return nil
}
