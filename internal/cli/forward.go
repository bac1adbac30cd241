package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api/tunnel"
)

// forwarding is one local address that leads to a guest's port.
type forwarding struct {
	Address  string `json:"address"`
	Port     uint16 `json:"port"`
	listener net.Listener
}

func (a *app) forward() *cobra.Command {
	var host string
	cmd := &cobra.Command{
		Use:   "forward SESSION [LOCAL:]PORT...",
		Short: "Reach a session's ports from this machine",
		Long: `Listen here, and pass each TCP connection to a port in a session, until Ctrl-C.
A server that listens only on the guest's loopback is reached too.

A connection wakes an idle session, and keeps it awake while it is open.`,
		Example: `  cairn forward agent 8080
  cairn forward agent 15432:5432 :3000      # :3000 takes any free local port`,
	}
	cmd.Flags().StringVar(&host, "address", "127.0.0.1", "the local `ADDRESS` to listen on; whoever reaches it needs no token")
	return a.command(cmd, 2, many, func(ctx context.Context, args []string) error {
		var all []forwarding
		for _, ports := range args[1:] {
			f, err := listenFor(host, ports)
			if err != nil {
				return err
			}
			defer f.listener.Close()
			all = append(all, f)
		}
		session, err := a.client.Sessions.Get(ctx, args[0])
		if err != nil {
			return err
		}
		failed := make(chan error, len(all))
		for _, f := range all {
			go func() { failed <- a.serveForwarding(ctx, session.ID, f) }()
			err = errors.Join(err, a.say("Forwarding %s to port %d of session %s.", f.Address, f.Port, session.Name))
		}
		if a.json {
			err = a.printJSON(all)
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case err := <-failed:
			return err
		}
	})
}

func listenFor(host, ports string) (forwarding, error) {
	local, remote, both := strings.Cut(ports, ":")
	if !both {
		remote = local
	} else if local == "" {
		local = "0"
	}
	_, localErr := strconv.ParseUint(local, 10, 16)
	port, err := strconv.ParseUint(remote, 10, 16)
	if localErr != nil || err != nil || port == 0 {
		return forwarding{}, fmt.Errorf("%q is not PORT or LOCAL:PORT, with ports from 1 to 65535", ports)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, local))
	if err != nil {
		return forwarding{}, fmt.Errorf("%w: choose another local port with LOCAL:%d, or any free one with :%[2]d", err, port)
	}
	return forwarding{Address: listener.Addr().String(), Port: uint16(port), listener: listener}, nil
}

// serveForwarding goes on past a connection that fails, since the guest's
// server, or the session, may be back for the next one.
func (a *app) serveForwarding(ctx context.Context, session string, f forwarding) error {
	for {
		local, err := f.listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer local.Close()
			remote, err := a.client.Connect(ctx, session, f.Port)
			if err != nil {
				fmt.Fprintln(a.err, "cairn:", printable(err.Error()))
				return
			}
			tunnel.Join(local, remote)
		}()
	}
}
