package store

import (
	"context"
	"fmt"
	"os"
)

// noPlaintextName is an empty file in the cache of an encrypted store.
const noPlaintextName = "no-plaintext"

func (c *cache) forbidsPlaintext() bool { return c.sealed.Load() || c.hasBan() }

func (c *cache) hasBan() bool {
	_, err := os.Stat(c.dir.path(noPlaintextName))
	return err == nil
}

// dropPlaintext empties a cache that was filled before its store was encrypted. The
// ban comes first, for a process that has not noticed, and the format last, as proof.
func (c *cache) dropPlaintext(ctx context.Context) error {
	if c == nil {
		return nil
	}
	c.sealed.Store(true)
	if version, _ := readFormat(ctx, c.dir, "cache"); version == sealedVersion && c.hasBan() {
		return nil
	}
	_, err := openDirectory(string(c.dir), packsPrefix) // it is safe to delete, so it may be gone
	if err == nil {
		err = c.dir.put(ctx, noPlaintextName, nil)
	}
	var packs []object
	if err == nil {
		packs, err = c.dir.list(ctx, packsPrefix)
	}
	for i := 0; err == nil && i < len(packs); i++ {
		err = c.dir.remove(ctx, packsPrefix+packs[i].name)
	}
	if err == nil {
		err = raiseFormat(ctx, c.dir, "cache")
	}
	if err != nil {
		return fmt.Errorf("clear the cache %q, which is safe to delete, of plaintext: %s", c.dir, err.Error())
	}
	return nil
}
