package store

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// A keychain is the keys that a process holds. It never forgets one.
type keychain struct {
	mu       sync.Mutex
	wrappers []*keyring.Key // the first wraps new data keys
	data     map[keyID]*dataKey
}

func (c *keychain) get(id keyID) *dataKey {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.data[id]
}

func (c *keychain) add(key *dataKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.data[key.id] = key
}

func (c *keychain) held() ([]*keyring.Key, []*dataKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.wrappers), slices.Collect(maps.Values(c.data))
}

// AddWrappingKeys reads key files, with which the store can then open data keys.
func (s *Store) AddWrappingKeys(paths []string) error {
	s.keys.mu.Lock()
	defer s.keys.mu.Unlock()
	for _, path := range paths {
		key, err := keyring.Read("wrapping key", path)
		if err != nil {
			return fmt.Errorf("%w: %s", ErrKey, err.Error()) // a file that is absent must not pass for a lost pack
		}
		if !slices.ContainsFunc(s.keys.wrappers, func(k *keyring.Key) bool { return k.ID() == key.ID() }) {
			s.keys.wrappers = append(s.keys.wrappers, key)
		}
	}
	return nil
}

// WrappingKeys returns the IDs of those that the process holds. The first wraps new data keys.
func (s *Store) WrappingKeys() (ids []string) {
	wrappers, _ := s.keys.held()
	for _, key := range wrappers {
		ids = append(ids, key.ID())
	}
	return ids
}
