package daemon

import (
	"context"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const (
	announceTimeout = 10 * time.Second
	// encryptionCheckInterval is how long an idle host's cache may keep plaintext once the store is encrypted.
	encryptionCheckInterval = time.Minute
)

// announceKeys hands the pager this start's wrapping keys, and tells the cluster what the two can decrypt.
func (d *daemon) announceKeys(ctx context.Context, config Config) error {
	ctx, cancel := context.WithTimeout(ctx, announceTimeout)
	defer cancel()
	held, err := d.pager.AddKeys(ctx, config.storeConfig().KeyFiles)
	// The pager of release 0.1.0 refuses, and holds none.
	if err != nil && !pager.Refused(err) {
		return err
	}
	self, err := d.Cluster.Find(ctx, d.Info.HostID)
	if err != nil {
		return err
	}
	return d.Collector.Announce(ctx, self, held)
}

// awaitEncryption has the cache cleared of plaintext when another host converts the store.
func awaitEncryption(ctx context.Context, chunks *store.Store) {
	for ticks := time.Tick(encryptionCheckInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if encrypted, _ := chunks.Encrypted(ctx); encrypted { // after an error, it asks again
			return
		}
	}
}
