// Command hostd is Cairn's host daemon.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing/otlp"
)

// version is set by the linker.
var version = "dev"

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := withTraces(rootCommand()).ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "hostd:", err)
		os.Exit(1)
	}
}

// withTraces has `hostd serve` export traces. The pager inherits its variables, and has none to export.
func withTraces(root *cobra.Command) *cobra.Command {
	serve, _, _ := root.Find([]string{"serve"}) // rootCommand adds it
	run := serve.RunE
	serve.RunE = func(cmd *cobra.Command, args []string) error {
		stop, err := otlp.Start(cmd.Context(), version, log)
		defer stop()
		if err != nil {
			// The variables may be meant for another program, and sessions matter more than traces.
			log.Warn("traces are off", "error", err)
		}
		if tracing.On() {
			log = tracing.Log(log)
		}
		return run(cmd, args)
	}
	return root
}
