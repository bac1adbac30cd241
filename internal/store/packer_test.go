package store

import (
	"context"
	"testing"
	"testing/synctest"

	"golang.org/x/sync/errgroup"
)

// A hookedBackend calls before ahead of each put.
type hookedBackend struct {
	backend
	before func(name string) error
}

func (b hookedBackend) put(ctx context.Context, name string, data []byte) error {
	if err := b.before(name); err != nil {
		return err
	}
	return b.backend.put(ctx, name, data)
}

// A leaf that waits for a turn holds the packer's lock, so a turn must be given up without it.
func TestMoreWorkersThanTurnsAllFinish(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		s, proceed := open(t, dir), make(chan struct{})
		s.backend = hookedBackend{s.backend, func(string) error { <-proceed; return nil }}
		p, err := s.newPacker(t.Context())
		check(t, err)
		var leaves errgroup.Group
		for i := range byte(maxPacksInFlight + 1) {
			leaves.Go(func() error {
				return p.add(t.Context(), candidate{hash{i}, hash{i}, make([]byte, targetPackSize), new(ref)})
			})
			synctest.Wait()
		}
		if p.mu.TryLock() {
			t.Error("the last leaf is not waiting for a turn with the lock held")
			p.mu.Unlock()
		}
		close(proceed)
		check(t, leaves.Wait())
		if packs := names(t, s, packsPrefix); len(packs) != maxPacksInFlight+1 {
			t.Errorf("the packs are %v", packs)
		}
	})
}
