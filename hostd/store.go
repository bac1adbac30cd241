package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/daemon"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func storeFlags(flags *pflag.FlagSet, config *daemon.StoreConfig) {
	s3 := &config.S3
	flags.Var(plainURL{&config.Store}, "store", "where snapshots are kept: a directory, or s3://BUCKET/PREFIX (default DATA-DIR/store)")
	flags.Var(keyFiles{&config.StoreKeys}, "store-key", "a file with a key that wraps the store's data keys; repeat it to change keys, the new one first (default: the cluster key)")
	flags.Var(plainURL{&s3.Endpoint}, "store-endpoint", "the S3 server's URL (default $AWS_ENDPOINT_URL_S3, $AWS_ENDPOINT_URL, or Amazon's)")
	flags.StringVar(&s3.Region, "store-region", "", "the bucket's region (default $AWS_REGION, or what the server says)")
	flags.StringVar(&s3.CACert, "store-ca-cert", "", "a CA to trust for the S3 server (default $AWS_CA_BUNDLE, or the system's)")
	flags.StringVar(&s3.CredentialsFile, "store-credentials", "", "an AWS credentials file (default: $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY)")
	flags.BoolVar(&s3.InstanceRole, "store-instance-role", false, "get S3 credentials from the cloud's metadata service")
	flags.DurationVar(&s3.Timeout, "store-timeout", store.DefaultTimeout, "how long a request to S3 may stall; it is tried three times")
	config.CacheMiB = store.DefaultCacheBytes >> 20
	flags.Var(mebibytes{&config.CacheMiB}, "cache-mib", "how much of an S3 store to keep in DATA-DIR/cache, or 0 for none")
	flags.DurationVar(&config.GCInterval, "gc-interval", time.Hour, "how often to free unneeded space in the background, or 0 for never")
	flags.DurationVar(&config.ScrubInterval, "scrub-interval", 24*time.Hour, "how often to hash the whole store in the background, or 0 for never")
	applyAWSVariables(s3)
}

// applyAWSVariables sets defaults, which the flags and their own variables override.
func applyAWSVariables(s3 *store.S3Config) {
	s3.Endpoint = cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"))
	s3.Region = cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	s3.CACert, s3.Profile = os.Getenv("AWS_CA_BUNDLE"), os.Getenv("AWS_PROFILE")
	s3.Keys = store.Keys{ID: takeVariable("AWS_ACCESS_KEY_ID"), Secret: takeVariable("AWS_SECRET_ACCESS_KEY"), Token: takeVariable("AWS_SESSION_TOKEN")}
	if s3.Keys == (store.Keys{}) {
		s3.CredentialsFile = os.Getenv("AWS_SHARED_CREDENTIALS_FILE")
	}
}

// takeVariable keeps a secret from the processes that hostd starts.
func takeVariable(name string) string {
	value := os.Getenv(name)
	_ = os.Unsetenv(name) // it cannot fail on Linux
	return value
}

// plainURL is a flag that drops any user, password and query from a URL. The store
// refuses what is left of them, and no secret reaches a log or the host's record.
type plainURL struct{ value *string }

func (plainURL) Type() string { return "string" }

func (u plainURL) String() string { return *u.value }

func (u plainURL) Set(value string) error {
	if scheme, rest, isURL := strings.Cut(value, "://"); isURL && strings.ContainsAny(rest, "@?") {
		value = scheme + "://?"
	}
	*u.value = value
	return nil
}

// keyFiles is a repeated flag. A key that is given in place of its path is not
// kept, and nor is it refused here, since the refusal would quote it.
type keyFiles struct{ paths *[]string }

func (keyFiles) Type() string { return "FILE" }

func (k keyFiles) String() string { return strings.Join(*k.paths, ",") }

func (k keyFiles) Set(value string) error {
	if strings.Contains(value, keyring.FilePrefix) {
		value = "(--store-key takes a key's file, not the key)"
	}
	*k.paths = append(*k.paths, value)
	return nil
}

type mebibytes struct{ value *int64 }

func (mebibytes) Type() string { return "MiB" }

func (m mebibytes) String() string { return strconv.FormatInt(*m.value, 10) }

func (m mebibytes) Set(value string) error {
	n, err := strconv.ParseUint(value, 10, 40)
	if err != nil {
		return fmt.Errorf("%q is not a whole number of MiB, such as 10240", value)
	}
	*m.value = int64(n)
	return nil
}

func pagerCommand() *cobra.Command {
	var (
		config   pager.Config
		settings string
	)
	cmd := &cobra.Command{
		Use: "pager", Short: "Serve VMs' memory and disks; started by serve", Hidden: true, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := json.Unmarshal([]byte(settings), &config.Store); err != nil {
				return fmt.Errorf("--store-config: %w", err)
			}
			config.Log = log
			return pager.Serve(cmd.Context(), config)
		},
	}
	cmd.Flags().StringVar(&config.Dir, "dir", "", "where to mount")
	cmd.Flags().StringVar(&settings, "store-config", "{}", "where the store is, in JSON")
	return cmd
}
