package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

func (a *app) token() *cobra.Command {
	t := table[api.Token]{
		headings: []string{"NAME", "ID", "ROLE", "SCOPE", "EXPIRES", "CREATED"},
		row: func(t api.Token) []string {
			scope := cmp.Or(t.SessionID, t.Project)
			if t.AllProjects {
				scope = "all projects"
			}
			return []string{t.Name, t.ID, string(t.Role), scope, when(t.ExpiresAt), when(t.CreatedAt)}
		},
	}
	list := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the project's tokens, by name"}
	filter := newListFlags(list)
	a.command(list, 0, 0,
		func(ctx context.Context, _ []string) error {
			tokens, err := findAll(ctx, filter, a.client.FindTokens, byName)
			if err != nil {
				return err
			}
			return t.print(a, tokens)
		})
	revoke := a.command(&cobra.Command{Use: "revoke TOKEN", Short: "End a token at once, by its name or ID"}, 1, 1,
		func(ctx context.Context, args []string) error {
			// Someone who has found a leaked token has its text, and nothing else.
			_, id := api.ParseToken(args[0])
			ref := cmp.Or(id, args[0])
			if err := a.client.RevokeToken(ctx, ref); err != nil {
				return err
			}
			return a.say("Revoked token %s.", ref)
		})
	return group("token", "Give and take away access to a project", a.tokenCreate(), list, revoke)
}

func (a *app) tokenCreate() *cobra.Command {
	var create api.TokenCreate
	cmd := &cobra.Command{
		Use:   "create --role ROLE [--project PROJECT] [--name NAME] [--session SESSION] [--ttl DURATION]",
		Short: "Make a token, and print the variables to export",
		Long: `Make a token, and print the variables to export. hostd keeps only its hash,
so it cannot be shown again.

  admin           write, and manage the project's tokens
  write           change objects and run commands
  read-only       read objects: enough for terraform plan and cairn check
  single-session  read and work in the one session that --session names`,
		Example: `  cairn token create --project payments --role write --name ci > payments.env
  eval "$(cairn token create --role single-session --session agent --ttl 1h)"`,
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&create.Role), "role", "", "the `ROLE`: admin, write, read-only or single-session")
	flags.StringVar(&create.Name, "name", "", "a `NAME` to list and revoke it by")
	flags.StringVar(&create.SessionID, "session", "", "the `SESSION` of a single-session token")
	flags.StringVar((*string)(&create.TTL), "ttl", "", "a `DURATION` after which it expires (default never)")
	flags.BoolVar(&create.AllProjects, "all-projects", false, "extend the role to every project, and to quotas and metrics")
	return a.command(cmd, 0, 0, func(ctx context.Context, _ []string) error {
		if err := create.Validate(); err != nil {
			return usageError(cmd, "%v", err)
		}
		info, err := a.client.Info(ctx)
		if err != nil {
			return err
		}
		token, err := a.client.CreateToken(ctx, create)
		if err != nil {
			return err
		}
		if a.json {
			return a.printJSON(token)
		}
		// The address by which this caller got through is better than the host's own guess.
		endpoint := a.client.Endpoint()
		if strings.HasPrefix(endpoint, "unix:") {
			endpoint = cmp.Or(info.Endpoint, endpoint)
		}
		for _, variable := range [][2]string{
			{client.EnvEndpoint, endpoint}, {client.EnvProject, token.Project}, {client.EnvToken, token.Secret}, {client.EnvCACert, strings.TrimSpace(info.CACert)},
		} {
			if variable[1] != "" {
				if _, err := fmt.Fprintf(a.out, "export %s='%s'\n", variable[0], strings.ReplaceAll(variable[1], "'", `'\''`)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
