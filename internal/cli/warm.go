package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

const warmUsage = "keep `K` VMs restored and frozen, ready to become sessions"

// warmCommand is the update command of a template or a checkpoint.
func warmCommand[T, C, U any](a *app, kind string, from collection[T, C, U], update func(warm *int) U) *cobra.Command {
	var warm int
	cmd := &cobra.Command{
		Use:     "update " + strings.ToUpper(kind) + " --warm K",
		Short:   "Change how many VMs wait in a " + kind + "'s pool",
		Example: fmt.Sprintf("  cairn %s update ready --warm 4\n  cairn %[1]s update ready --warm 0      # empty the pool", kind),
	}
	cmd.Flags().IntVar(&warm, "warm", 0, warmUsage)
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		if !cmd.Flags().Changed("warm") {
			return usageError(cmd, "give --warm")
		}
		object, err := from().Update(ctx, args[0], update(&warm))
		if err != nil {
			return err
		}
		return a.report(object, "The pool of %s %s now has a size of %d. `cairn %s show %s` says how many VMs are waiting.", kind, args[0], warm, kind, args[0])
	})
}
