package cli

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

func (a *app) store() *cobra.Command {
	status := a.command(&cobra.Command{Use: "status", Short: "Show what of the store is under which key"}, 0, 0, func(ctx context.Context, _ []string) error {
		return a.printStoreStatus(a.client.StoreStatus(ctx))
	})
	encrypt := a.rewriteCommand((*client.Client).EncryptStore, &cobra.Command{
		Use: "encrypt", Short: "Encrypt a store that release 0.1.0 made, or finish a rotation",
		Long: `Rewrite all that is not under the store's newest data key, while sessions run.
If it is interrupted, run it again.

Every host must have been upgraded, and shut down once since. Release 0.1.0
cannot use the store afterwards. Back up the wrapping key first: without it,
nothing can be read.`,
	})
	rotate := a.rewriteCommand((*client.Client).RotateStoreKey, &cobra.Command{
		Use: "rotate-key", Short: "Rewrite the store under a new data key, and delete the old ones",
		Long: `Make a data key, rewrite the store under it while sessions run, and delete the
old ones. If it is interrupted, "cairn store encrypt" finishes it.

The new key is wrapped by the answering host's first --store-key, or else by the
cluster key. Every host must hold that key.`,
	})
	return group("store", "Look after the store's encryption", status, encrypt, rotate)
}

func (a *app) rewriteCommand(call func(*client.Client, context.Context, api.RewriteRequest) (*api.StoreStatus, error), cmd *cobra.Command) *cobra.Command {
	var req api.RewriteRequest
	cmd.Flags().StringVar((*string)(&req.Wait), "wait", string(api.DefaultGCWait), "the `DURATION` to wait for operations that are under way")
	return a.command(cmd, 0, 0, func(ctx context.Context, _ []string) error {
		if err := req.Wait.Validate(); err != nil {
			return usageError(cmd, "--wait %v", err)
		}
		stop := a.spin("Rewriting the store")
		status, err := call(a.client, ctx, req)
		stop()
		return a.printStoreStatus(status, err)
	})
}

func (a *app) printStoreStatus(status *api.StoreStatus, err error) error {
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(status)
	}
	rows := [][]string{{"DATA KEY", "STATE", "WRAPPED BY", "PACKS", "SIZE"}}
	notes, unfinished := "", status.Plaintext.Packs > 0
	if all := status.Plaintext; all.Packs > 0 || !status.Encrypted {
		rows = append(rows, []string{"none", "plaintext", "", strconv.Itoa(all.Packs), mebibytes(all.Bytes)})
	}
	for _, key := range status.Keys {
		rows = append(rows, []string{key.ID, string(key.State), key.WrappedBy, strconv.Itoa(key.Packs), mebibytes(key.Bytes)})
		unfinished = unfinished || key.State == api.DataKeyOld
		if key.Detail != "" {
			notes += " Warning: " + key.Detail + "."
		}
	}
	if all := status.Unknown; all.Packs > 0 {
		rows = append(rows, []string{"unknown", "unreadable", "", strconv.Itoa(all.Packs), mebibytes(all.Bytes)})
	}
	if err := a.align(rows); err != nil {
		return err
	}
	summary := "The store is encrypted."
	if !status.Encrypted {
		summary = "The store is not encrypted: `cairn store encrypt` converts it."
	} else if unfinished {
		summary = "New data is encrypted under the current key: `cairn store encrypt` rewrites the rest."
	}
	return a.say("%s This host's wrapping keys: %s.%s", summary, strings.Join(status.WrappingKeys, ", "), notes)
}
