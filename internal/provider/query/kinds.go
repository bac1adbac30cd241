package query

import (
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/list/schema"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/checkpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/policy"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/secret"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/template"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/provider/webhook"
)

// All returns a list resource for each kind of named object.
func All() []func() list.ListResource {
	return []func() list.ListResource{templates, sessions, forks, checkpoints, policies, secrets, ledgers, webhooks}
}

func templates() list.ListResource {
	return &kind[api.Template]{
		resource:    template.New,
		description: "Lists the project's own templates.",
		filters:     map[string]schema.Attribute{"state": state(api.TemplateBuilding, api.TemplateReady)},
		from:        func(c *client.Client) pager[api.Template] { return c.Templates },
		selects: func(f filter, t *api.Template) bool {
			return t.State != api.TemplateFailed && matches(f.State, t.State)
		},
	}
}

func descentFilters() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"template_id": text("Selects those that began from this template."),
		"family_id":   text("Selects those of this family."),
	}
}

func sessionsOrForks(forks bool) *kind[api.Session] {
	filters := descentFilters()
	filters["policy_id"] = text("Selects those that have this policy in force.")
	filters["state"] = state(api.SessionStarting, api.SessionRunning, api.SessionSuspending, api.SessionSuspended, api.SessionIdle, api.SessionExpired, api.SessionCrashed)
	return &kind[api.Session]{
		filters: filters,
		from:    func(c *client.Client) pager[api.Session] { return c.Sessions },
		selects: func(f filter, s *api.Session) bool {
			return forks == (s.CheckpointID != "") && s.State != api.SessionFailed && matches(f.State, s.State) &&
				matches(f.TemplateID, s.TemplateID) && matches(f.FamilyID, s.FamilyID) && matches(f.PolicyID, s.PolicyID) && matches(f.CheckpointID, s.CheckpointID)
		},
	}
}

func sessions() list.ListResource {
	k := sessionsOrForks(false)
	k.resource, k.description = session.New, "Lists the project's sessions, without waking any. Forks have a list of their own."
	return k
}

func forks() list.ListResource {
	k := sessionsOrForks(true)
	k.resource, k.description = session.NewFork, "Lists the project's forks, without waking any. It leaves out live forks that were lost."
	k.filters["checkpoint_id"] = text("Selects the forks of this checkpoint.")
	return k
}

func checkpoints() list.ListResource {
	filters := descentFilters()
	filters["session_id"] = text("Selects those captured from this session or fork.")
	return &kind[api.Checkpoint]{
		resource:    checkpoint.New,
		description: "Lists the project's checkpoints, leaving out the trash. Those that Cairn took by itself need `include_automatic`.",
		filters:     filters,
		from:        func(c *client.Client) pager[api.Checkpoint] { return c.Checkpoints },
		hasPoints:   true,
		selects: func(f filter, c *api.Checkpoint) bool {
			return f.allows(automatic(c)) && matches(f.SessionID, c.CapturedFrom) && matches(f.TemplateID, c.TemplateID) && matches(f.FamilyID, c.FamilyID)
		},
	}
}

// automatic reports whether hostd will remove a checkpoint by itself, which Terraform would take for damage.
func automatic(c *api.Checkpoint) bool {
	return c.Automatic || c.Unnamed && c.Durability != "" // a recovery point, or the capture of a live fork
}

func policies() list.ListResource {
	return &kind[api.Policy]{
		resource:    policy.New,
		description: "Lists the project's policies.",
		from:        func(c *client.Client) pager[api.Policy] { return c.Policies },
	}
}

func secrets() list.ListResource {
	return &kind[api.Secret]{
		resource:    secret.New,
		description: "Lists the project's secrets, without their values.",
		from:        func(c *client.Client) pager[api.Secret] { return c.Secrets },
	}
}

func ledgers() list.ListResource {
	return &kind[api.Ledger]{
		resource:    ledger.New,
		description: "Lists the project's ledgers. The one named `default` needs `include_automatic`.",
		from:        func(c *client.Client) pager[api.Ledger] { return c.Ledgers },
		selects:     func(f filter, l *api.Ledger) bool { return f.allows(l.Name == api.DefaultLedger) },
	}
}

func webhooks() list.ListResource {
	return &kind[api.Webhook]{
		resource:    webhook.New,
		description: "Lists the project's webhooks.",
		from:        func(c *client.Client) pager[api.Webhook] { return c.Webhooks },
	}
}
