package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/daemon"
)

func etcdFlags(flags *pflag.FlagSet, config *daemon.Config) {
	flags.StringVar(&config.ClusterKey, "cluster-key", "", "the key that encrypts secrets and that hosts know each other by, made on a cluster's first start (default DATA-DIR/cluster.key)")
	flags.Func("etcd", "the `URLS` of an etcd cluster's members, separated by commas (default: an embedded member)", func(value string) error {
		for endpoint := range strings.SplitSeq(value, ",") {
			config.Etcd.Endpoints = append(config.Etcd.Endpoints, strings.TrimRight(strings.TrimSpace(endpoint), "/"))
		}
		return nil
	})
	flags.StringVar(&config.Etcd.CACert, "etcd-ca-cert", "", "the CA that signed the members' certificates (default: the system's)")
	flags.StringVar(&config.Etcd.Cert, "etcd-cert", "", "the client certificate to give etcd")
	flags.StringVar(&config.Etcd.Key, "etcd-key", "", "that certificate's key")
}

func peerFlags(flags *pflag.FlagSet, config *daemon.ClusterConfig) {
	flags.StringVar(&config.Name, "name", "", "this host's name in the cluster (default: its host name)")
	flags.StringVar(&config.PeerListen, "peer-listen", "", "the HOST:PORT at which to serve other hosts (default: a free port, on the address that reaches --etcd)")
	flags.StringVar(&config.PeerAdvertise, "peer-advertise", "", "the HOST:PORT that other hosts dial, if it differs from --peer-listen")
}

func restoreCommand() *cobra.Command {
	var config daemon.Config
	var inPlace bool
	cmd := &cobra.Command{
		Use:   "restore FILE | --in-place",
		Short: "Load a file from `cairn backup` into an empty etcd, with the ledger in quarantine",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := strings.Join(args, "")
			if inPlace == (path != "") {
				return errors.New("give either a file from `cairn backup`, or --in-place")
			}
			clusterID, err := daemon.Restore(cmd.Context(), config, path)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Cluster %s is restored. Start hostd with its store and its key.\n"+
					"The ledger lacks what was sent after the backup, so it refuses writes until `cairn ledger quarantine lift`.\n", clusterID)
			}
			return err
		},
	}
	dataDirFlag(cmd.Flags(), &config.DataDir)
	etcdFlags(cmd.Flags(), &config)
	cmd.Flags().BoolVar(&inPlace, "in-place", false, "load nothing: etcd's own data has been put back, and needs only the quarantine")
	return cmd
}
