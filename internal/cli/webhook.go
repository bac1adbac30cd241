package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

func (a *app) webhook() *cobra.Command {
	webhooks := func() client.Collection[api.Webhook, api.WebhookCreate, api.WebhookUpdate] { return a.client.Webhooks }
	t := table[api.Webhook]{
		headings: []string{"NAME", "ID", "URL", "EVENTS", "BACKLOG", "LAST ERROR"},
		row: func(w api.Webhook) []string {
			return []string{w.Name, w.ID, w.URL, cmp.Or(strings.Join(w.Events, ","), "*"), strconv.FormatInt(w.Backlog, 10), w.LastError}
		},
	}
	remove := a.command(&cobra.Command{Use: "delete WEBHOOK", Aliases: []string{"rm"}, Short: "Delete a webhook, and give up its backlog"}, 1, 1,
		func(ctx context.Context, args []string) error {
			if err := a.client.Webhooks.Delete(ctx, args[0]); err != nil {
				return err
			}
			return a.say("Deleted webhook %s.", args[0])
		})
	return group("webhook", "Send events to a URL",
		a.webhookCreate(), listCommand(a, "webhooks", webhooks, t), showCommand(a, "webhook", webhooks), a.webhookUpdate(), remove)
}

func webhookFlags(cmd *cobra.Command, w *api.WebhookCreate) {
	cmd.Flags().StringVar(&w.URL, "url", "", "the `URL` to post each event to")
	cmd.Flags().StringVar(&w.SecretID, "secret", "", "the `SECRET` to sign with")
	cmd.Flags().StringSliceVar(&w.Events, "event", nil, "send only this `TYPE`, such as action.in_doubt or session.* (repeatable)")
}

func (a *app) webhookCreate() *cobra.Command {
	var create api.WebhookCreate
	cmd := &cobra.Command{
		Use:   "create NAME --url URL --secret SECRET [--event TYPE] [--cluster]",
		Short: "Send the events from now on to a URL",
		Example: `  openssl rand -base64 32 | tee hook.key | cairn secret set hook
  cairn webhook create alerts --url https://example.com/cairn --secret hook --event action.in_doubt`,
	}
	webhookFlags(cmd, &create)
	cmd.Flags().BoolVar(&create.Cluster, "cluster", false, "send the cluster's events instead of the project's")
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		create.Name = args[0]
		if err := create.Validate(); err != nil {
			return usageError(cmd, "%v", err)
		}
		w, err := a.client.Webhooks.Create(ctx, create)
		if err != nil {
			return err
		}
		return a.report(w, "Created webhook %s (%s).", w.Name, w.ID)
	})
}

func (a *app) webhookUpdate() *cobra.Command {
	var given api.WebhookCreate
	cmd := &cobra.Command{Use: "update WEBHOOK [--url URL] [--secret SECRET] [--event TYPE]", Short: "Change a webhook, which keeps its backlog"}
	webhookFlags(cmd, &given)
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		w, err := a.client.Webhooks.Update(ctx, args[0], api.WebhookUpdate{
			URL: ifSet(cmd, "url", given.URL), SecretID: ifSet(cmd, "secret", given.SecretID), Events: ifSet(cmd, "event", given.Events),
		})
		if err != nil {
			return err
		}
		return a.report(w, "Updated webhook %s (%s).", w.Name, w.ID)
	})
}
