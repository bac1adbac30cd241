// Package webhook sends events to URLs, as Standard Webhooks says.
//
// A webhook's record has its place in a log. That moves on only after the receiver
// has taken an event, so each arrives at least once, and in order.
package webhook

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/access"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/events"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// minKeyBytes keeps a receiver from finding a key by trying guesses against a signature.
const minKeyBytes = 16

// Objects creates and changes webhooks. Requests must have been validated.
type Objects struct {
	Catalog *catalog.Catalog
	Key     *keyring.Key
}

func (o Objects) log() events.Log { return events.Log{Catalog: o.Catalog} }

// Create makes a webhook, which gets the events from now on.
func (o Objects) Create(ctx context.Context, who access.Caller, create api.WebhookCreate, request catalog.Request) (*catalog.Webhook, error) {
	w := &catalog.Webhook{
		Meta: o.Catalog.Webhooks.NewMeta(who.Project, create.Naming),
		URL:  create.URL, Events: create.Events, Cluster: create.Cluster, ByAdmin: who.Meets(access.Admin),
	}
	if err := authorize(who, w); err != nil {
		return nil, err
	}
	if err := o.chooseSecret(ctx, w, create.SecretID); err != nil {
		return nil, err
	}
	others, err := o.Catalog.Webhooks.Page(ctx, catalog.Query{Project: w.Project}, "", api.MaxWebhooks)
	if err != nil {
		return nil, err
	}
	if len(others.Items) >= api.MaxWebhooks {
		return nil, api.Errorf(api.CodeQuota, "project %q has %d webhooks, which is the limit: delete one", w.Project, api.MaxWebhooks)
	}
	if err := o.log().Order(ctx); err != nil {
		return nil, err
	}
	w.Passed, err = o.log().Last(ctx, w.Source())
	if err != nil {
		return nil, err
	}
	return o.Catalog.Webhooks.Create(ctx, w, request)
}

// Update changes a webhook.
func (o Objects) Update(ctx context.Context, who access.Caller, ref string, update api.WebhookUpdate) (*catalog.Webhook, error) {
	return o.Catalog.Webhooks.Update(ctx, who.Project, ref, func(w *catalog.Webhook) error {
		if err := authorize(who, w); err != nil {
			return err
		}
		if update.URL != nil {
			w.URL, w.ByAdmin = *update.URL, who.Meets(access.Admin)
		}
		w.UpdateMeta(update.MetaUpdate)
		api.Set(&w.Events, update.Events)
		api.Set(&w.SecretID, update.SecretID)
		// To ask for them is to vouch for the URL.
		w.ByAdmin = w.ByAdmin || slices.ContainsFunc(w.Events, api.IsTokenEvent)
		if err := authorize(who, w); err != nil {
			return err
		}
		err := api.WebhookCreate{URL: w.URL, Events: w.Events, SecretID: w.SecretID, Cluster: w.Cluster}.Validate()
		if err != nil || update.SecretID == nil {
			return err
		}
		return o.chooseSecret(ctx, w, w.SecretID)
	})
}

// Delete removes a webhook, with its backlog.
func (o Objects) Delete(ctx context.Context, who access.Caller, ref string) error {
	return o.Catalog.Webhooks.Delete(ctx, who.Project, ref, func(w *catalog.Webhook) error { return authorize(who, w) })
}

// AddBacklogs sets the Backlog of each.
func (o Objects) AddBacklogs(ctx context.Context, webhooks ...*catalog.Webhook) error {
	for _, w := range webhooks {
		last, err := o.log().Last(ctx, w.Source())
		if err != nil {
			return err
		}
		w.Backlog = max(0, last-w.Passed)
	}
	return nil
}

// authorize keeps a webhook from showing a caller what the log would not.
func authorize(who access.Caller, w *catalog.Webhook) error {
	switch {
	case w.Cluster && !who.Meets(access.AdminCluster):
		return api.Errorf(api.CodeForbidden, "a webhook for the cluster's events needs hostd's socket, or an admin's token for all projects")
	case slices.ContainsFunc(w.Events, api.IsTokenEvent) && !who.Meets(access.Admin):
		return api.Errorf(api.CodeForbidden, "a webhook for the events of tokens needs a token with the role %q", api.RoleAdmin)
	}
	return nil
}

func (o Objects) chooseSecret(ctx context.Context, w *catalog.Webhook, ref string) error {
	secret, err := o.Catalog.Secrets.Get(ctx, w.Project, ref)
	if err != nil && !api.HasCode(err, api.CodeNotFound) {
		return err
	}
	if err == nil {
		w.SecretID = secret.ID
		_, err = o.signer(secret)
	}
	var v api.Validator
	v.Nest("secret_id", err)
	return v.Err()
}

// signer's errors say nothing of the value but that it is unfit.
func (o Objects) signer(secret *catalog.Secret) (*standardwebhooks.Webhook, error) {
	if !secret.ExpiresAt.IsZero() && !time.Now().Before(secret.ExpiresAt) {
		return nil, api.Errorf(api.CodeInvalid, "secret %q expired at %s: set it again, with a later expiry", secret.Name, secret.ExpiresAt.Format(time.RFC3339))
	}
	value, err := o.Key.Open(secret.ID, secret.Sealed)
	if err != nil {
		return nil, api.Errorf(api.CodeDamaged, "secret %q cannot be read (%v): set it again", secret.Name, err)
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(string(value)), "whsec_"))
	if err != nil || len(key) < minKeyBytes {
		return nil, api.Errorf(api.CodeInvalid, "secret %q is not a signing key, which is %d or more random bytes in base64, with or without whsec_ before them: make one with `openssl rand -base64 32`", secret.Name, minKeyBytes)
	}
	return standardwebhooks.NewWebhookRaw(key)
}
