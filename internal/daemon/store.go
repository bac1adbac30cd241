package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/gc"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// savedCredentials is the file in which keys from the environment are kept, for
// the pager and for `hostd shutdown`.
const savedCredentials = "store.credentials"

// StoreConfig is the flags that say where snapshots are kept.
type StoreConfig struct {
	Store         string         `json:"store,omitempty"`
	StoreKeys     []string       `json:"store_keys,omitempty"` // paths
	S3            store.S3Config `json:"s3,omitzero"`
	CacheMiB      int64          `json:"cache_mib,omitempty"`
	GCInterval    time.Duration  `json:"-"`
	ScrubInterval time.Duration  `json:"-"`
}

func (c *StoreConfig) storePaths() (paths []*string) {
	for i := range c.StoreKeys {
		paths = append(paths, &c.StoreKeys[i])
	}
	if store.IsRemote(c.Store) {
		return append(paths, &c.S3.CACert, &c.S3.CredentialsFile)
	}
	return append(paths, &c.Store)
}

// store describes the settings that cannot change under a running pager.
func (c Config) store() string {
	config := c.storeConfig()
	if !store.IsRemote(config.Location) {
		return config.Location
	}
	credentials := "the credentials in " + config.S3.CredentialsFile
	if config.S3.InstanceRole {
		credentials = "the instance's role"
	}
	return fmt.Sprintf("%s at %s, with %s", config.Location, cmp.Or(config.S3.Endpoint, "Amazon"), credentials)
}

func (c Config) storeConfig() store.Config {
	config := store.Config{Location: cmp.Or(c.Store, c.path("store")), KeyFiles: slices.Concat(c.StoreKeys, []string{c.clusterKey()})}
	if !store.IsRemote(c.Store) {
		return config
	}
	config.S3 = c.S3
	if c.S3.CredentialsFile == "" {
		config.S3.CredentialsFile, config.S3.Profile = c.path(savedCredentials), ""
	} else {
		config.S3.Keys = store.Keys{}
	}
	if c.CacheMiB > 0 {
		config.CacheDir, config.CacheBytes = c.path("cache"), c.CacheMiB<<20
	}
	return config
}

// openStore runs once the catalog is open.
func (d *daemon) openStore(ctx context.Context, config Config) (*store.Store, error) {
	settings := config.storeConfig()
	if _, err := os.Stat(config.path(savedCredentials)); config.S3.CredentialsFile == "" && errors.Is(err, os.ErrNotExist) {
		settings.S3.CredentialsFile = ""
	}
	chunks, err := settings.OpenUnchecked(ctx)
	if err != nil {
		return nil, err
	}
	d.undo = append(d.undo, func() { chunks.Close() })
	d.Catalog.MeasureIn(chunks)
	d.Collector = &gc.Collector{ClusterID: d.Info.ClusterID, Catalog: d.Catalog, Store: chunks, Log: d.Log, Hosts: d.Cluster.Hosts}
	// Another cluster's store has other keys too, but that is not what is wrong with it.
	if err := cmp.Or(d.Collector.Bind(ctx), chunks.CheckKeys(ctx)); err != nil {
		return nil, fmt.Errorf("store %q: %w", settings.Location, err)
	}
	if settings.CacheDir != "" {
		d.untilClose(ctx, func(ctx context.Context) { awaitEncryption(ctx, chunks) })
	}
	// Only keys that have just worked replace those that a running pager reads.
	if keys := settings.S3.Keys; keys != (store.Keys{}) && !settings.S3.InstanceRole {
		err = keys.Save(config.path(savedCredentials))
	}
	return chunks, err
}
