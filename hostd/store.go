package main

import (
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/daemon"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

func storeFlags(flags *pflag.FlagSet, config *daemon.StoreConfig) {
	flags.StringVar(&config.Store, "store", "", "the directory of snapshot data (default DATA-DIR/store)")
	flags.DurationVar(&config.ScrubInterval, "scrub-interval", 24*time.Hour, "how often to hash the whole store in the background, or 0 for never")
}

func pagerCommand() *cobra.Command {
	config := pager.Config{}
	cmd := &cobra.Command{
		Use: "pager", Short: "Serve VMs' memory and disks; started by serve", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.Log = log
			return pager.Serve(cmd.Context(), config)
		},
	}
	cmd.Flags().StringVar(&config.Dir, "dir", "", "where to mount")
	cmd.Flags().StringVar(&config.Store, "store", "", "the chunk store")
	return cmd
}
