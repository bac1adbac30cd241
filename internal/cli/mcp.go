package cli

import (
	"context"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/mcpserver"
)

func (a *app) mcp() *cobra.Command {
	var config mcpserver.Config
	cmd := &cobra.Command{
		Use:   "mcp [--policy POLICY] [--staged]",
		Short: "Serve sessions to a model, over MCP on standard input and output",
		Long: `Serve the Model Context Protocol on standard input and output, with tools to run
commands, read and write files, checkpoint, fork and roll back. An MCP client
starts this command.

It offers only the tools that CAIRN_TOKEN allows. Whatever the token, it cannot
waive, resolve or approve, and the model cannot choose a policy or a ledger.`,
		Example: "  cairn mcp --policy agents",
	}
	cmd.Flags().StringVar(&config.Policy, "policy", "", "the `POLICY` of the sessions that the model creates (default no egress)")
	cmd.Flags().BoolVar(&config.Staged, "staged", false, "stage the writes of every session and fork that the model creates")
	return a.command(cmd, 0, 0, func(ctx context.Context, _ []string) error {
		// If the client dies, this process must live long enough to kill its commands.
		signal.Ignore(syscall.SIGPIPE)
		config.Client, config.Version = a.client, cmd.Root().Version
		return mcpserver.Serve(ctx, config, a.in, a.out)
	})
}
