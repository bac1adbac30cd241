// Package etcd gives hostd its etcd: a single embedded member, or a cluster.
package etcd

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy/adapter"
)

const quotaBytes = 8 << 30

// Embedded is an etcd member inside this process. It listens on nothing.
type Embedded struct {
	Client *clientv3.Client
	server *embed.Etcd
}

// Start opens or creates the member whose data is in dir.
func Start(ctx context.Context, dir string) (*Embedded, error) { return start(ctx, dir, quotaBytes) }

// StartScratch is Start for a long test. The member never syncs its files, and gives a
// call 25 seconds and not 5. For that it takes up to 12 seconds to start.
func StartScratch(ctx context.Context, dir string) (*Embedded, error) {
	return start(ctx, dir, quotaBytes, func(cfg *embed.Config) {
		cfg.UnsafeNoFsync = true
		// A call may take five seconds and two elections.
		cfg.TickMs, cfg.ElectionMs = 2000, 10_000
	})
}

func start(ctx context.Context, dir string, quota int64, changes ...func(*embed.Config)) (*Embedded, error) {
	cfg := embed.NewConfig()
	cfg.Name = "cairn"
	cfg.Dir = dir
	cfg.ListenClientUrls, cfg.AdvertiseClientUrls, cfg.ListenPeerUrls = nil, nil, nil
	// A member must have a peer address, though nothing ever dials this one.
	cfg.AdvertisePeerUrls = []url.URL{{Scheme: "unix", Host: "cairn:0"}}
	cfg.InitialCluster = cfg.InitialClusterFromName(cfg.Name)
	// A lone member only waits out its election time-out before it starts.
	cfg.TickMs, cfg.ElectionMs = 20, 200
	cfg.AutoCompactionMode, cfg.AutoCompactionRetention = embed.CompactorModePeriodic, "10m"
	cfg.QuotaBackendBytes = withRoomToStart(dir, quota)
	cfg.LogLevel = "panic"
	for _, change := range changes {
		change(cfg)
	}

	server, err := embed.StartEtcd(cfg)
	if err != nil {
		return nil, fmt.Errorf("start etcd in %s: %w", dir, err)
	}
	select {
	case <-server.Server.ReadyNotify():
		client := v3client.New(server.Server)
		client.Maintenance = maintenance{client.Maintenance, server}
		client.Watcher = separateWatches{client.Watcher, client, adapter.WatchServerToWatchClient(v3rpc.NewWatchServer(server.Server))}
		go keepReserve(client.Ctx(), dir)
		return &Embedded{Client: client, server: server}, nil
	case <-ctx.Done():
		server.Close()
		return nil, fmt.Errorf("start etcd in %s: %w", dir, ctx.Err())
	}
}

// withRoomToStart raises the quota of a member that is full, or nearly so. hostd
// must write to start, and so must the ledger before it can drop old actions.
func withRoomToStart(dir string, quota int64) int64 {
	info, err := os.Stat(databasePath(dir))
	if err != nil {
		return quota
	}
	return max(quota, info.Size()+info.Size()/32)
}

func databasePath(dir string) string { return filepath.Join(dir, "member", "snap", "db") }

// maintenance replaces the in-process client's Defragment, which panics for lack
// of a gRPC health service to notify.
type maintenance struct {
	clientv3.Maintenance
	server *embed.Etcd
}

func (m maintenance) Defragment(context.Context, string) (*clientv3.DefragmentResponse, error) {
	return &clientv3.DefragmentResponse{}, m.server.Server.Defragment()
}

// Close stops the member.
func (e *Embedded) Close() {
	_ = e.Client.Close() // it reports only its own cancellation
	e.server.Close()
}
