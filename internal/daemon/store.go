package daemon

import (
	"cmp"
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// StoreConfig is the flags that say where snapshots are kept.
type StoreConfig struct {
	Store         string        `json:"store,omitempty"`
	ScrubInterval time.Duration `json:"-"`
}

func (c *StoreConfig) storePaths() []*string { return []*string{&c.Store} }

func (c Config) store() string { return cmp.Or(c.Store, c.path("store")) }

// openStore runs once the catalog is open.
func (d *daemon) openStore(_ context.Context, config Config) (*store.Store, error) {
	chunks, err := store.Open(config.store())
	if err == nil {
		d.undo = append(d.undo, func() { chunks.Close() })
	}
	return chunks, err
}

// startCollection runs once the sessions have been adopted.
func (d *daemon) startCollection(_ context.Context, _ Config) {}
