package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// completionTimeout keeps a hostd that is away from hanging the user's shell.
const completionTimeout = 3 * time.Second

// lister returns the choices for a word, given the arguments before it.
type lister func(ctx context.Context, c *client.Client, args []string) ([]string, error)

// listers is keyed by the placeholders that usage lines and flags' help use, so
// a new command completes with no more said.
var listers = map[string]lister{
	"TEMPLATE":   namesOf(func(c *client.Client) listFunc[api.Template] { return c.Templates.List }),
	"SESSION":    namesOf(func(c *client.Client) listFunc[api.Session] { return c.Sessions.List }),
	"FORK":       namesOf(func(c *client.Client) listFunc[api.Session] { return c.Sessions.List }),
	"CHECKPOINT": namesOf(func(c *client.Client) listFunc[api.Checkpoint] { return c.Checkpoints.List }),
	"POLICY":     namesOf(func(c *client.Client) listFunc[api.Policy] { return c.Policies.List }),
	"SECRET":     namesOf(func(c *client.Client) listFunc[api.Secret] { return c.Secrets.List }),
	"LEDGER":     namesOf(func(c *client.Client) listFunc[api.Ledger] { return c.Ledgers.List }),
	"TOKEN":      namesOf(func(c *client.Client) listFunc[api.Token] { return c.Tokens }),
	"WEBHOOK":    namesOf(func(c *client.Client) listFunc[api.Webhook] { return c.Webhooks.List }),
	"HOST":       hostNames,
	"COMMAND-ID": runningCommands,
}

var namesInTrash = namesOf(func(c *client.Client) listFunc[api.Checkpoint] {
	return func(ctx context.Context) ([]api.Checkpoint, error) {
		return c.FindCheckpoints(ctx, client.CheckpointFilter{Deleted: true})
	}
})

type listFunc[T any] func(context.Context) ([]T, error)

func namesOf[T any, P named[T]](list func(*client.Client) listFunc[T]) lister {
	return func(ctx context.Context, c *client.Client, _ []string) (names []string, err error) {
		objects, err := list(c)(ctx)
		for _, object := range objects {
			names = append(names, P(&object).Metadata().Name)
		}
		return names, err
	}
}

// runningCommands leaves an idle session asleep.
func runningCommands(ctx context.Context, c *client.Client, args []string) (ids []string, err error) {
	session, err := c.Sessions.Get(ctx, args[0])
	if err != nil || session.State != api.SessionRunning {
		return nil, err
	}
	commands, err := c.Commands(ctx, session.ID)
	for _, command := range commands {
		// The guest chooses these, and they go to the user's shell.
		if command.ExitCode == nil && (command.ID == api.WorkloadID || api.IsID(command.ID)) {
			ids = append(ids, command.ID)
		}
	}
	return ids, err
}

// addCompletion makes cmd and all below it complete the names of objects.
func (a *app) addCompletion(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		a.addCompletion(child)
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if placeholder, _ := pflag.UnquoteUsage(flag); listers[placeholder] != nil {
			// This fails only for a flag that has completion of its own.
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
				return a.complete(cmd.Context(), listers[placeholder], args, typed)
			})
		}
	})
	if cmd.HasSubCommands() || cmd.ValidArgsFunction != nil {
		return
	}
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		switch placeholder := placeholderAt(cmd.Use, len(args)); {
		case cmd.Name() == "cp":
			return a.completePlace(cmd.Context(), typed)
		case placeholder == "FILE":
			return nil, cobra.ShellCompDirectiveDefault
		case cmd.Name() == "undelete" && placeholder != "":
			return a.complete(cmd.Context(), namesInTrash, args, typed)
		case listers[placeholder] != nil:
			return a.complete(cmd.Context(), listers[placeholder], args, typed)
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

// placeholderAt returns the word that a usage line has for an argument.
func placeholderAt(use string, position int) string {
	for i, word := range strings.Fields(use)[1:] {
		word, repeats := strings.CutSuffix(word, "...")
		if word[0] == '-' || word[0] == '[' {
			break
		}
		if i == position || repeats {
			return word
		}
	}
	return ""
}

func (a *app) complete(ctx context.Context, list lister, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	c, err := client.New(a.config.OrEnv())
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	choices, _ := list(ctx, c, args) // a shell has nowhere to show an error
	slices.Sort(choices)
	return slices.DeleteFunc(slices.Compact(choices), func(choice string) bool { return !strings.HasPrefix(choice, typed) }), cobra.ShellCompDirectiveNoFileComp
}

// completePlace offers SESSION: where that fits, and otherwise local files.
func (a *app) completePlace(ctx context.Context, typed string) ([]string, cobra.ShellCompDirective) {
	if typed == "" || strings.ContainsAny(typed, `/\:`) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	names, _ := a.complete(ctx, listers["SESSION"], nil, typed)
	if len(names) == 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	for i := range names {
		names[i] += ":"
	}
	return names, cobra.ShellCompDirectiveNoSpace
}
