package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func (a *app) console() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a link that signs you in to the console once",
		Long: `Print a link that signs one browser in to the console, with your rights.

The link works once, within ten minutes. A hostd with --listen serves the console
there, and any other serves it on its own machine's loopback address.`,
		Example: "  cairn console\n  cairn console --project billing",
	}
	return a.command(cmd, 0, 0, func(ctx context.Context, _ []string) error {
		link, err := a.client.ConsoleLink(ctx)
		if err != nil {
			return err
		}
		if !a.json {
			fmt.Fprintf(a.err, "This link signs you in once, until %s:\n", link.ExpiresAt.Local().Format(time.TimeOnly))
		}
		return a.report(link, "%s", link.URL)
	})
}
