package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/daemon"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/hostsetup"
)

var log *slog.Logger

func newLogger(format string) (*slog.Logger, error) {
	switch format {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, nil)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, nil)), nil
	}
	return nil, fmt.Errorf("--log-format %q is unknown: use text or json", format)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "hostd",
		Short: "Run Cairn's microVMs on this host",
		Long: "hostd runs Cairn's microVMs on this host. It needs x86-64 Linux, and root.\n\n" +
			"Each flag can also be set by a variable: --data-dir by CAIRN_DATA_DIR, and so on.",
		Version: version, SilenceErrors: true, SilenceUsage: true,
	}
	format := root.PersistentFlags().String("log-format", "text", "text or json")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		err = applyEnvironment(cmd)
		if err == nil {
			log, err = newLogger(*format)
		}
		return err
	}
	root.AddCommand(serveCommand(), setupCommand(), doctorCommand(), shutdownCommand(), restoreCommand(), pagerCommand())
	return root
}

func serveCommand() *cobra.Command {
	config := daemon.Config{Version: version, LedgerMiB: 512, LedgerStoreMiB: 16 << 10}
	cmd := &cobra.Command{
		Use: "serve", Short: "Serve the API in the foreground; stopping it leaves VMs running", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return daemon.Serve(cmd.Context(), config, log) },
	}
	flags := cmd.Flags()
	hostFlags(flags, &config)
	storeFlags(flags, &config.StoreConfig)
	etcdFlags(flags, &config)
	peerFlags(flags, &config.ClusterConfig)
	oidcFlags(flags, &config.OIDC)
	flags.StringVar(&config.Socket, "socket", api.DefaultSocket, "the API's socket, open to root and the cairn group")
	flags.StringVar(&config.Listen, "listen", "", "also serve the API on HOST:PORT, with TLS and tokens")
	flags.StringVar(&config.TLSCert, "tls-cert", "", "the certificate for --listen (default: one that hostd makes)")
	flags.StringVar(&config.TLSKey, "tls-key", "", "that certificate's key")
	flags.StringVar(&config.E2B.Listen, "e2b-listen", "", "also serve the E2B-compatible API on HOST:PORT; without TLS, only on loopback")
	flags.StringVar(&config.E2B.TLSCert, "e2b-tls-cert", "", "the certificate for --e2b-listen, made for *.DOMAIN")
	flags.StringVar(&config.E2B.TLSKey, "e2b-tls-key", "", "that certificate's key")
	flags.Var(number[int]{&config.SpareVMs, 0, 100}, "spare-vms", "keep this many VMs prepared, with no guest, so that restores start sooner")
	flags.DurationVar(&config.ExpiredRetention, "expired-retention", 0, "remove a session's record this long after it expires, or 0 for never; Terraform then makes it again")
	flags.Var(limit(&config.LedgerMiB), "max-ledger-mib", "the most that one session's actions may add to etcd, or 0 for no limit")
	flags.Var(limit(&config.LedgerStoreMiB), "max-ledger-store-mib", "the most that one session's recorded answers and archived actions may add to the store, or 0 for no limit")
	flags.Var(prefixes{&config.AllowPrivate}, "allow-private-egress", "a loopback, private or link-local range that policies, webhooks and image pulls may reach; repeatable")
	return cmd
}

func setupCommand() *cobra.Command {
	var config daemon.Config
	cmd := &cobra.Command{
		Use: "setup", Short: "Fetch the guest kernel, and Firecracker where it can run", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return hostsetup.Setup(cmd.Context(), config.Tools, cmd.OutOrStdout())
		},
	}
	hostFlags(cmd.Flags(), &config)
	return cmd
}

func shutdownCommand() *cobra.Command {
	var dataDir string
	cmd := &cobra.Command{
		Use: "shutdown", Short: "Suspend every session, stop all of hostd's processes and unmount", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			suspended, err := daemon.Shutdown(cmd.Context(), dataDir, log)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "hostd has stopped. Sessions suspended: %d.\n", suspended)
			}
			return err
		},
	}
	dataDirFlag(cmd.Flags(), &dataDir)
	return cmd
}
