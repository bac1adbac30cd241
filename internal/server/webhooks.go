package server

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/webhook"
)

func (s *server) webhooks() webhook.Objects { return webhook.Objects{Catalog: s.Catalog, Key: s.Key} }

func (s *server) webhookRoutes() {
	webhooks := newCollection(s, "/v1/webhooks", "webhook", s.Catalog.Webhooks, (*catalog.Webhook).View)
	webhooks.complete = s.webhooks().AddBacklogs
	withBacklog := func(ctx context.Context, w *catalog.Webhook, err error) (*catalog.Webhook, error) {
		if err != nil {
			return nil, err
		}
		return w, webhooks.complete(ctx, w)
	}
	creates(webhooks, func(ctx context.Context, _ string, create api.WebhookCreate, request catalog.Request) (*catalog.Webhook, error) {
		return s.webhooks().Create(ctx, callerOf(ctx), create, request)
	})
	webhooks.list(access.Read)
	webhooks.get(func(ctx context.Context, project, ref string) (*catalog.Webhook, error) {
		w, err := s.Catalog.Webhooks.Get(ctx, project, ref)
		return withBacklog(ctx, w, err)
	})
	updates(webhooks, func(ctx context.Context, _, ref string, update api.WebhookUpdate) (*catalog.Webhook, error) {
		w, err := s.webhooks().Update(ctx, callerOf(ctx), ref, update)
		return withBacklog(ctx, w, err)
	})
	webhooks.remove(func(ctx context.Context, _, ref string) error { return s.webhooks().Delete(ctx, callerOf(ctx), ref) })
}
