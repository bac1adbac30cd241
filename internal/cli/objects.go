package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// named is a pointer to an object with a name.
type named[T any] interface {
	*T
	Metadata() *api.Meta
}

// A collection is reached through a function, since there is no client until a
// command runs.
type collection[T, C, U any] func() client.Collection[T, C, U]

func showCommand[T, C, U any](a *app, kind string, from collection[T, C, U]) *cobra.Command {
	cmd := &cobra.Command{Use: "show " + strings.ToUpper(kind), Short: "Show a " + kind}
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		object, err := from().Get(ctx, args[0])
		if err != nil {
			return err
		}
		return a.show(object)
	})
}

func (a *app) template() *cobra.Command {
	templates := func() client.Collection[api.Template, api.TemplateCreate, api.TemplateUpdate] {
		return a.client.Templates
	}
	t := table[api.Template]{
		headings: []string{"NAME", "ID", "STATE", "IMAGE", "VCPUS", "MEMORY", "CREATED"},
		row: func(t api.Template) []string {
			return []string{t.Name, t.ID, string(t.State), t.Image + t.ImageArchive, number(t.VCPUs), number(t.MemoryMiB) + " MiB", when(t.CreatedAt)}
		},
	}
	return group("template", "Build and look at the snapshots that sessions start from", a.templateCreate(), listCommand(a, "templates", templates, t, "building", "ready"), showCommand(a, "template", templates),
		warmCommand(a, "template", templates, func(warm *int) api.TemplateUpdate { return api.TemplateUpdate{Warm: warm} }))
}

func (a *app) policy() *cobra.Command {
	policies := func() client.Collection[api.Policy, api.PolicyCreate, api.PolicyUpdate] { return a.client.Policies }
	t := table[api.Policy]{
		headings: []string{"NAME", "ID", "CREATED", "HOSTS"},
		row: func(p api.Policy) []string {
			hosts := map[string]bool{}
			for _, rule := range p.Egress {
				hosts[api.CanonicalHost(rule.Host)] = true
			}
			return []string{p.Name, p.ID, when(p.CreatedAt), strings.Join(slices.Sorted(maps.Keys(hosts)), ",")}
		},
	}
	return group("policy", "Look at what sessions may reach", listCommand(a, "policies", policies, t), showCommand(a, "policy", policies))
}

// namer returns a function that gives an object's name for a table, or its ID
// if the object has gone.
func namer[T, C, U any, P named[T]](ctx context.Context, from client.Collection[T, C, U]) func(id string) string {
	names := map[string]string{"": ""}
	return func(id string) string {
		if _, known := names[id]; !known {
			names[id] = id
			if object, err := from.Get(ctx, id); err == nil && P(object).Metadata().DeletedAt.IsZero() {
				names[id] = P(object).Metadata().Name
			}
		}
		return names[id]
	}
}
