package daemon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/backup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// Restore loads a backup into config's etcd, which must be empty. With no path,
// etcd has been restored by other means, and is only made safe.
func Restore(ctx context.Context, config Config, path string) (clusterID string, _ error) {
	if err := errors.Join(hostsetup.Supported(), config.absolute(), config.validateCluster()); err != nil {
		return "", err
	}
	key, err := keyring.Load(config.clusterKey(), false)
	if err != nil {
		return "", fmt.Errorf("%w: put the backed-up key there, or pass --cluster-key", err)
	}
	lock, err := lockDataDir(config.DataDir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	c, stop, err := openEtcd(ctx, config)
	if err != nil {
		return "", err
	}
	defer stop()
	if path != "" {
		header, err := backup.Restore(ctx, c, key, path)
		return header.ClusterID, err
	}
	identity, _, err := c.Identity(ctx)
	switch {
	case err != nil:
		return "", err
	case identity.KeyID != key.ID():
		return "", fmt.Errorf("this etcd holds no cluster whose key is %s: check --data-dir, --etcd and --cluster-key", config.clusterKey())
	}
	if err := refuseLiveHosts(ctx, c, key); err != nil {
		return "", err
	}
	return identity.ID, backup.MakeSafe(ctx, c, key)
}

// refuseLiveHosts waits out the leases that came back with etcd's data.
func refuseLiveHosts(ctx context.Context, c *catalog.Catalog, key *keyring.Key) error {
	members, err := cluster.New(c, key, api.Host{ID: api.NewID("hst")})
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(2 * cluster.Lease); ; time.Sleep(time.Second) {
		hosts, err := members.Hosts(ctx)
		up := slices.IndexFunc(hosts, func(h api.Host) bool { return h.Up })
		if err != nil || up < 0 {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("host %q is serving from this etcd, and nothing was changed: stop every hostd first", hosts[up].Name)
		}
	}
}
