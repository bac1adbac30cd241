package store

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// isRetired asks the store.
func (s *Store) isRetired(ctx context.Context, id keyID) (bool, error) {
	_, _, err := s.backend.tail(ctx, id.retiredName(), 1)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// A keyList is what the store says of its keys.
type keyList struct {
	objects map[keyID][]string // what follows the ID in each name: WRAPPER.COPY
	retired map[keyID]bool
}

func (s *Store) listKeys(ctx context.Context) (keyList, error) {
	objects, err := s.backend.list(ctx, keysPrefix)
	list := keyList{map[keyID][]string{}, map[keyID]bool{}}
	for _, o := range objects {
		first, rest, _ := strings.Cut(o.name, ".")
		number, err := strconv.ParseUint(first, 16, 64)
		switch id := keyID(number); {
		case err != nil || id.String() != first:
		case rest == retiredSuffix:
			list.retired[id] = true
		case id != noKey:
			list.objects[id] = append(list.objects[id], rest)
		}
	}
	return list, err
}

// live returns the keys that are not retired, the newest last.
func (l keyList) live() []keyID {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.objects)), func(id keyID) bool { return l.retired[id] })
}
