package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"runtime/debug"
	"strconv"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/server"
)

// maxSocketPath is the room in a sockaddr_un.
const maxSocketPath = 107

// gcPercent is half of Go's default. Much of the heap is the embedded etcd's list of
// keys, which lasts, and the default would set as much again aside for garbage.
const gcPercent = 50

// Serve runs hostd until ctx ends. The VMs go on running after that.
func Serve(ctx context.Context, config Config, log *slog.Logger) error {
	if err := errors.Join(hostsetup.Supported(), config.absolute(), config.validateCluster(), config.E2B.validate(), config.validateOIDC()); err != nil {
		return err
	}
	reason, err := config.chooseVMM()
	if err != nil {
		return err
	}
	lock, err := lockDataDir(config.DataDir)
	if err != nil {
		return err
	}
	defer lock.Close()
	defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	record, err := recordFor(ctx, config)
	if err != nil {
		return err
	}
	provider, err := config.OIDC.Open()
	if err != nil {
		return err
	}
	listener, err := listen(config.Socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	e2bListener, err := config.E2B.listen()
	if err != nil {
		return err
	} else if e2bListener != nil {
		defer e2bListener.Close()
	}
	d, err := open(ctx, record, log)
	if err != nil {
		return err
	}
	defer d.close()
	record.ClusterID = d.Info.ClusterID
	if err := record.save(); err != nil {
		return err
	}

	if d.Info.Emulated {
		log.Warn(hostsetup.EmulationWarning)
	}
	if err := hostsetup.Cgroups(); err != nil {
		log.Warn(err.Error())
	}
	if err := config.Tools.GuestKernel().Check(); err != nil {
		log.Warn("templates cannot be built", "cause", err)
	}
	listeners := []net.Listener{listener}
	if config.Listen != "" {
		remote, err := listenTLS(config, &d.Info)
		if err != nil {
			d.close()
			d.stopIdlePager(ctx)
			return err
		}
		listeners = append(listeners, remote)
	}
	log.Info("serving", "socket", config.Socket, "endpoint", d.Info.Endpoint, "data_dir", config.DataDir,
		"vmm", d.Info.VMM, "vmm_version", d.Info.VMMVersion, "because", reason)
	site := d.newConsole(provider)
	defer site.close()
	d.ConsoleOrigin = site.origin
	d.Metrics = d.healthCollectors(config)
	api, peers := server.New(d.Config)
	listeners = append(listeners, site.join(api))
	// Clients repeat what this cuts short, with the same Idempotency-Key.
	defer api.Close()
	defer peers.Close()
	defer site.shells.End()
	failed := make(chan error, len(listeners)+3)
	if e2bListener != nil {
		adapter, inner := d.e2bServer(api)
		defer adapter.Close()
		listeners = append(listeners, inner)
		log.Info("serving the E2B-compatible API", "address", e2bListener.Addr().String())
		go func() { failed <- adapter.Serve(e2bListener) }()
	}
	if d.peers != nil {
		go func() { failed <- peers.Serve(d.Cluster.Accept(d.peers)) }()
	}
	for _, listener := range listeners {
		go func() { failed <- api.Serve(listener) }()
	}
	select {
	case err := <-failed:
		return err
	case err := <-d.Cluster.Replaced():
		return fmt.Errorf("%s: %w", config.DataDir, err)
	case err := <-d.wentBack:
		return err
	case <-ctx.Done():
		log.Info("stopping; VMs keep running until `hostd shutdown`")
		return nil
	}
}

// chooseVMM settles --vmm, and returns the reason for the choice.
func (c *Config) chooseVMM() (string, error) {
	if (c.TLSCert == "") != (c.TLSKey == "") || (c.TLSCert != "" && c.Listen == "") {
		return "", errors.New("--tls-cert and --tls-key go together, and with --listen")
	}
	name, reason, err := hostsetup.Choose(c.VMM, c.Tools)
	if err == nil && (c.Listen != "" || c.E2B.exposed()) && name == hostsetup.QEMU && c.VMM != hostsetup.QEMU {
		err = fmt.Errorf("this host can only emulate (%s), and %s: pass --vmm qemu to use --listen or --e2b-listen all the same", reason, hostsetup.EmulationWarning)
	}
	c.VMM = name
	return reason, err
}

// recordFor returns the host's record with its new settings. A first start
// saves it at once, since the ID is about to be used.
func recordFor(ctx context.Context, config Config) (hostRecord, error) {
	record, found, err := loadHost(config.DataDir)
	if err != nil {
		return record, err
	}
	if before := record.Config.store(); found && before != config.store() && pager.NewClient(config.path("pager")).Ping(ctx) == nil {
		return record, fmt.Errorf("the running pager uses the store %s: run `hostd shutdown` before changing --store", before)
	}
	record.Config = config
	if !found {
		err = record.save()
	}
	return record, err
}

// listen opens the socket for root and the cairn group.
func listen(path string) (net.Listener, error) {
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("--socket %s is longer than the %d bytes that a socket's path can have", path, maxSocketPath)
	}
	if conn, err := net.Dial("unix", path); err == nil {
		conn.Close()
		return nil, fmt.Errorf("another hostd is listening on %s: stop it, or pass a different --socket", path)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Remove(path) // if it stays, listening fails and says why
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	gid := 0
	if group, err := user.LookupGroup(hostsetup.Group); err == nil {
		gid, _ = strconv.Atoi(group.Gid)
	}
	if err := errors.Join(os.Chown(path, 0, gid), os.Chmod(path, 0o660)); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}
