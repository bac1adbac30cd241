package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

const (
	keysPrefix    = "keys/"
	retiredSuffix = "retired"
)

// A keyID is a generation in its top 16 bits, and is otherwise random. Writers use the greatest.
// Hosts that each make a key at once therefore overwrite nothing, and come to use the same one.
type keyID uint64

// noKey stands for plaintext.
const noKey keyID = 0

func (id keyID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

func (id keyID) retiredName() string { return keysPrefix + id.String() + "." + retiredSuffix }

func (id keyID) context() string { return "store data key " + id.String() }

// A dataKey encrypts packs.
type dataKey struct {
	id      keyID
	secret  []byte
	wrapper *keyring.Key
}

// names returns those of the key's two objects. With one, a changed byte would lose the whole store.
func (k *dataKey) names() []string {
	stem := keysPrefix + k.id.String() + "." + k.wrapper.ID()
	return []string{stem + ".a", stem + ".b"}
}

var errNoKeys = fmt.Errorf("%w: the store is encrypted, and has no data key: put its %s back from a backup of the store", ErrKey, keysPrefix)

func missingKey(id keyID) error {
	return fmt.Errorf("%w: data key %s is not in the store: put %s%s.* back from a backup of the store", ErrKey, id, keysPrefix, id)
}

// unwrap reads a data key from the store itself, and keeps it in memory.
func (s *Store) unwrap(ctx context.Context, list keyList, id keyID) error {
	wrappers, _ := s.keys.held()
	failure := missingKey(id)
	for _, rest := range list.objects[id] {
		wrapperID, _, _ := strings.Cut(rest, ".")
		i := slices.IndexFunc(wrappers, func(k *keyring.Key) bool { return k.ID() == wrapperID })
		if i < 0 {
			failure = fmt.Errorf("%w: data key %s is wrapped by key %s, and this host has only %q: start hostd with that key's file as a --store-key",
				ErrKey, id, wrapperID, s.WrappingKeys())
			continue
		}
		key := &dataKey{id: id, wrapper: wrappers[i]}
		var err error
		if key.secret, err = s.readKeyObject(ctx, key, keysPrefix+id.String()+"."+rest); err != nil {
			return err
		}
		if key.secret != nil {
			s.keys.add(key)
			return nil
		}
		failure = fmt.Errorf("%w: no copy of data key %s opens: put %s%s.* back from a backup of the store", ErrKey, id, keysPrefix, id)
	}
	return failure
}

// readKeyObject returns no secret, and no error, for an object that is gone or has changed.
func (s *Store) readKeyObject(ctx context.Context, key *dataKey, name string) ([]byte, error) {
	wrapped, _, err := s.backend.tail(ctx, name, 1024)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	secret, _ := key.wrapper.Open(key.id.context(), wrapped)
	return secret, nil
}

// fetchKey brings a data key into memory.
func (s *Store) fetchKey(ctx context.Context, id keyID) error {
	if id == noKey || s.keys.get(id) != nil {
		return nil
	}
	list, err := s.listKeys(ctx)
	if err != nil {
		return err
	}
	if list.retired[id] && len(list.objects[id]) == 0 {
		// All that was needed had been copied by then, so readers should look for that copy.
		return fmt.Errorf("%w: it is under data key %s, which was retired", ErrCorrupt, id)
	}
	return s.unwrap(ctx, list, id)
}

// CheckKeys fails unless a process that started now could open every data key.
func (s *Store) CheckKeys(ctx context.Context) error {
	if encrypted, err := s.Encrypted(ctx); err != nil || !encrypted {
		return err
	}
	list, err := s.listKeys(ctx)
	if err != nil {
		return err
	}
	if len(list.live()) == 0 {
		return errNoKeys
	}
	for _, id := range list.live() {
		if err := s.unwrap(ctx, list, id); err != nil {
			return err
		}
	}
	return nil
}

// currentKey asks the store which key to write under. That is nil if it is not encrypted.
func (s *Store) currentKey(ctx context.Context) (*dataKey, error) {
	if encrypted, err := s.Encrypted(ctx); err != nil || !encrypted {
		return nil, err
	}
	list, err := s.listKeys(ctx)
	if err != nil {
		return nil, err
	}
	live := list.live()
	if len(live) == 0 {
		return nil, errNoKeys
	}
	id := slices.Max(live)
	if s.keys.get(id) == nil {
		err = s.unwrap(ctx, list, id)
	}
	return s.keys.get(id), err
}
