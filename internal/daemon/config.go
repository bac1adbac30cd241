// Package daemon assembles hostd from its parts, and takes it apart again.
//
// A data directory holds:
//
//	lock          held by the one hostd that uses the directory
//	host.json     this host's ID, and the settings that it last served with
//	start.json    the token of its latest start, with --etcd
//	revision.json how far it has seen etcd get
//	cluster.key   unless --cluster-key puts it elsewhere
//	tls.crt, .key made for --listen, unless it is given a certificate
//	etcd/         the embedded member, unless --etcd names a cluster
//	store/        unless --store puts it elsewhere
//	cache/        what has been read from, or written to, an S3 store
//	store.credentials  its keys, if they came from the environment
//	pager/        the mount, and what running VMs have changed
//	pager.log
//	firecracker/  a copy of each Firecracker that it has run, with its jailer
//	jails/        one directory for each running VM
//	staging/      images that builds have unpacked
//	consoles/     each session's console output
//	egress/       each session's log of outside requests
package daemon

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/console/sso"
)

// DefaultDataDir is where hostd keeps everything unless told otherwise.
const DefaultDataDir = "/var/lib/cairn"

// Config is hostd's flags. An empty field means the default.
type Config struct {
	DataDir string     `json:"-"`
	Socket  string     `json:"-"`
	Version string     `json:"-"`
	Listen  string     `json:"-"`
	TLSCert string     `json:"-"`
	TLSKey  string     `json:"-"`
	E2B     E2BConfig  `json:"-"`
	OIDC    sso.Config `json:"-"`
	ClusterConfig
	MachineConfig
	StoreConfig
	ClusterKey   string         `json:"cluster_key,omitempty"`
	AllowPrivate []netip.Prefix `json:"allow_private_egress,omitempty"`
	// ExpiredRetention is how long an expired session's record is kept. 0 means until it is deleted.
	ExpiredRetention time.Duration `json:"-"`
	// LedgerMiB and LedgerStoreMiB bound what one session's actions add to etcd and to the store. 0 sets no limit.
	LedgerMiB      int64 `json:"-"`
	LedgerStoreMiB int64 `json:"-"`
}

func (c Config) path(name string) string { return filepath.Join(c.DataDir, name) }

func (c Config) clusterKey() string { return cmp.Or(c.ClusterKey, c.path("cluster.key")) }

// absolute fixes the paths, which other processes use from other directories.
func (c *Config) absolute() (err error) {
	for _, path := range slices.Concat([]*string{&c.DataDir, &c.ClusterKey, &c.Etcd.CACert, &c.Etcd.Cert, &c.Etcd.Key}, c.machinePaths(), c.storePaths()) {
		if *path != "" {
			if *path, err = filepath.Abs(*path); err != nil {
				return err
			}
		}
	}
	return nil
}

// hostRecord lets `hostd shutdown` work with no flag but the data directory.
type hostRecord struct {
	ID string `json:"id"`
	// ClusterID is set once the host has served.
	ClusterID string `json:"cluster_id,omitempty"`
	Config    Config `json:"config"`
}

// loadHost returns the directory's record, or a new one and false.
func loadHost(dataDir string) (record hostRecord, found bool, err error) {
	path := filepath.Join(dataDir, "host.json")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return hostRecord{ID: api.NewID("hst")}, false, nil
	}
	if err == nil {
		err = catalog.Decode([]byte(path), data, &record)
	}
	record.Config.DataDir = dataDir
	return record, true, err
}

func (r hostRecord) save() error {
	data, err := catalog.Encode(r)
	if err != nil {
		return fmt.Errorf("encode the host's record: %w", err)
	}
	return renameio.WriteFile(r.Config.path("host.json"), []byte(data+"\n"), 0o600)
}
