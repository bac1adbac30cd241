package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

func (a *app) host() *cobra.Command {
	drain := a.command(&cobra.Command{
		Use: "drain HOST", Short: "Move a host's sessions to others, and start no more there",
		Long: `Move a host's sessions to others, and start no more there. A running session is
suspended and resumed, so it keeps its memory and loses its connections. One
that no other host can take runs on, and the exit code is 1.`,
	}, 1, 1, func(ctx context.Context, args []string) error {
		return a.reportEvacuation(a.client.DrainHost(ctx, args[0]))
	})
	declareDead := a.command(&cobra.Command{
		Use: "declare-dead HOST", Short: "Give up a host that is lost, so that its sessions can be recovered",
		Long: `Give up a host that is lost. The ledger refuses its VMs from now on, and what it
was sending is in doubt. Each session that it ran becomes crashed, and
` + "`cairn session resume`" + ` carries on from its last checkpoint on another host.

All that those sessions did since is lost. If the host can be brought back, do
that instead. Sessions with automatic recovery do not usually need this, and
resume by themselves.`,
	}, 1, 1, func(ctx context.Context, args []string) error {
		return a.reportEvacuation(a.client.DeclareDead(ctx, args[0]))
	})
	enable := a.command(&cobra.Command{Use: "enable HOST", Short: "Let a drained host start VMs again"}, 1, 1, func(ctx context.Context, args []string) error {
		host, err := a.client.EnableHost(ctx, args[0])
		if err != nil {
			return err
		}
		return a.report(host, "Host %s (%s) is %s.", host.Name, host.ID, host.State)
	})
	forget := a.command(&cobra.Command{Use: "forget HOST", Short: "Remove a dead host from the list"}, 1, 1, func(ctx context.Context, args []string) error {
		if err := a.client.ForgetHost(ctx, args[0]); err != nil || a.json {
			return err
		}
		return a.say("Forgot host %s.", args[0])
	})
	return group("host", "Look after the machines that run sessions", a.hostList(), drain, enable, declareDead, forget)
}

func (a *app) hostList() *cobra.Command {
	t := table[api.Host]{
		headings: []string{"NAME", "ID", "STATE", "VERSION", "VMM", "CPUS", "MEMORY", "STARTED"},
		row: func(h api.Host) []string {
			vmm, state := h.VMM+" "+h.VMMVersion, string(h.State)
			if h.Emulated {
				vmm += " (emulated)"
			}
			if !h.Up && h.State != api.HostDead {
				state += " (down)"
			}
			return []string{h.Name, h.ID, state, h.Version, vmm, number(h.CPUs), number(h.MemoryMiB) + " MiB", when(h.StartedAt)}
		},
	}
	return a.command(&cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the hosts"}, 0, 0, func(ctx context.Context, _ []string) error {
		hosts, err := a.client.Hosts(ctx)
		if err != nil {
			return err
		}
		return t.print(a, hosts)
	})
}

func (a *app) reportEvacuation(e *api.Evacuation, err error) error {
	if err != nil {
		return err
	}
	err = a.report(e, "Host %s (%s) is %s. It had %s.", e.Host.Name, e.Host.ID, e.Host.State, count(len(e.Sessions), "session"))
	if !a.json && len(e.Sessions) > 0 {
		err = errors.Join(err, table[api.Move]{
			headings: []string{"PROJECT", "SESSION", "STATE", "HOST"},
			row:      func(m api.Move) []string { return []string{m.Project, m.Name, string(m.State), m.HostID} },
		}.print(a, e.Sessions))
	}
	for _, m := range e.Sessions {
		if m.Error != nil {
			err = errors.Join(err, m.Error)
		}
	}
	return err
}

func hostNames(ctx context.Context, c *client.Client, _ []string) (names []string, err error) {
	hosts, err := c.Hosts(ctx)
	for _, h := range hosts {
		names = append(names, h.Name)
	}
	return names, err
}
