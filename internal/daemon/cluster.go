package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// ClusterConfig is the flags that make a host one of several.
type ClusterConfig struct {
	Name          string        `json:"name,omitempty"`
	Etcd          etcd.External `json:"etcd,omitzero"`
	PeerListen    string        `json:"peer_listen,omitempty"`
	PeerAdvertise string        `json:"peer_advertise,omitempty"`
}

func (c ClusterConfig) embedded() bool { return len(c.Etcd.Endpoints) == 0 }

func (c ClusterConfig) validateCluster() error {
	if c.Name != "" {
		if err := api.ValidateName(c.Name); err != nil {
			return fmt.Errorf("--name: %w", err)
		}
	}
	for flag, address := range map[string]string{"--peer-listen": c.PeerListen, "--peer-advertise": c.PeerAdvertise} {
		if _, _, err := net.SplitHostPort(address); address != "" && (err != nil || c.embedded()) {
			return fmt.Errorf("%s takes HOST:PORT, and goes with --etcd", flag)
		}
	}
	return c.Etcd.Validate()
}

// openEtcd returns a catalog that works until stop is called.
func openEtcd(ctx context.Context, config Config) (_ *catalog.Catalog, stop func(), _ error) {
	if config.embedded() {
		member, err := etcd.Start(ctx, config.path("etcd"))
		if err != nil {
			return nil, nil, err
		}
		return catalog.New(member.Client), member.Close, nil
	}
	client, err := config.Etcd.Connect(ctx)
	if err != nil {
		return nil, nil, err
	}
	return catalog.New(client), func() { client.Close() }, nil
}

func (d *daemon) openCatalog(ctx context.Context, record hostRecord) error {
	c, stop, err := openEtcd(ctx, record.Config)
	if err != nil {
		return err
	}
	d.Catalog, d.undo = c, append(d.undo, stop)
	// Another cluster would not know this host's VMs, and they would be discarded.
	identity, _, err := c.Identity(ctx)
	if err != nil {
		return err
	}
	if record.ClusterID != "" && identity.ID != record.ClusterID {
		return fmt.Errorf("%s belongs to cluster %s, which is not in this etcd: check --etcd, run `hostd restore`, or use a new --data-dir", record.Config.DataDir, record.ClusterID)
	}
	d.mendToStart(ctx, etcd.NewMender(c.Etcd))
	d.Info.ClusterID, d.Key, err = c.Join(ctx, record.Config.clusterKey())
	if err != nil {
		return err
	}
	return d.guardCatalog(ctx, record.Config)
}

// admit makes this process the only one with its host's ID, and drops the pins
// of the one before.
func (d *daemon) admit(ctx context.Context, config Config, driver vmm.Driver) (err error) {
	name, nameErr := os.Hostname()
	memory, memoryErr := vmm.HostMemory()
	if err := errors.Join(nameErr, memoryErr); err != nil {
		return err
	}
	self := api.Host{
		ID: d.Info.HostID, Name: cmp.Or(config.Name, name), Version: d.Info.Version, VMM: d.Info.VMM, VMMVersion: d.Info.VMMVersion, Emulated: d.Info.Emulated,
		CPU: driver.Platform().CPU, CPUs: runtime.NumCPU(), MemoryMiB: memory >> 20, StartedAt: time.Now().UTC(),
	}
	vmm.Offers(driver).Advertise(&self)
	if !config.embedded() {
		if self.PeerAddress, err = d.listenForPeers(config.ClusterConfig); err != nil {
			return err
		}
	}
	if d.Cluster, err = cluster.New(d.Catalog, d.Key, self); err != nil {
		return err
	}
	if !config.embedded() {
		place, err := lockPlace(config.DataDir)
		if err != nil {
			return err
		}
		err = d.Cluster.Admit(ctx, config.path("start.json"), place)
		if err != nil {
			return fmt.Errorf("%s: %w", config.DataDir, err)
		}
	}
	return d.Catalog.DropPins(ctx, self.ID)
}

// join tells the cluster that this host is up. Other hosts' connections wait in
// the listener until it serves.
func (d *daemon) join(ctx context.Context) error {
	leave, err := d.Cluster.Join(ctx, d.Log)
	if err != nil {
		return err
	}
	d.undo = append(d.undo, leave)
	d.untilClose(ctx, d.mendRegularly)
	return nil
}

// untilClose runs work in the background. Closing the daemon ends it, and waits.
func (d *daemon) untilClose(ctx context.Context, work func(context.Context)) {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	background.Go(func() { work(running) })
	d.undo = append(d.undo, background.Wait, stop)
}

// listenForPeers returns the address to give other hosts.
func (d *daemon) listenForPeers(config ClusterConfig) (address string, err error) {
	own := addressTowards(config.Etcd.Endpoints)
	if d.peers, err = net.Listen("tcp", cmp.Or(config.PeerListen, net.JoinHostPort(own.String(), "0"))); err != nil {
		return "", fmt.Errorf("--peer-listen: %w", err)
	}
	d.undo = append(d.undo, func() { d.peers.Close() })
	bound := *d.peers.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		bound.IP = own
	}
	return cmp.Or(config.PeerAdvertise, bound.String()), nil
}

// addressTowards returns this machine's address on the route to etcd's members,
// which the other hosts can reach too. Dialling UDP sends nothing.
func addressTowards(endpoints []string) net.IP {
	for _, endpoint := range endpoints {
		u, _ := url.Parse(endpoint) // it has been validated
		if conn, err := net.Dial("udp", u.Host); err == nil {
			conn.Close()
			if own := conn.LocalAddr().(*net.UDPAddr).IP; !own.IsLoopback() {
				return own
			}
		}
	}
	return net.IPv4(127, 0, 0, 1)
}
