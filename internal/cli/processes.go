package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// commandWidth is how much of a command line a table shows.
const commandWidth = 80

func (a *app) ps() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:     "ps SESSION [--all]",
		Short:   "List the commands that are running in a session",
		Long:    "List the commands that are running in a session, oldest first.\nThe one with the ID \"start\" is the template's workload.",
		Example: "  cairn ps agent --all",
	}
	cmd.Flags().BoolVarP(&all, "all", "a", false, "also list those that ended lately")
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		commands, err := a.client.Commands(ctx, args[0])
		if err != nil {
			return err
		}
		commands = slices.DeleteFunc(commands, func(c api.Command) bool { return !all && c.ExitCode != nil })
		return table[api.Command]{
			headings: []string{"ID", "STATE", "PID", "USER", "STARTED", "COMMAND"},
			row: func(c api.Command) []string {
				return []string{c.ID, commandState(c), number(c.PID), c.User, when(c.StartedAt), commandLine(c.Command)}
			},
		}.print(a, commands)
	})
}

func commandState(c api.Command) string {
	switch {
	case c.TimedOut:
		return "timed out"
	case c.ExitCode != nil:
		return fmt.Sprintf("exited %d", *c.ExitCode)
	case c.Detached:
		return "detached"
	}
	return "running"
}

func commandLine(argv []string) string {
	words := slices.Clone(argv)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"'") {
			words[i] = strconv.Quote(word)
		}
	}
	line := []rune(strings.Join(words, " "))
	if len(line) > commandWidth {
		return string(line[:commandWidth-3]) + "..."
	}
	return string(line)
}

// findCommand accepts any beginning of an ID that no other has.
func (a *app) findCommand(ctx context.Context, session, id string) (api.Command, error) {
	commands, err := a.client.Commands(ctx, session)
	if err != nil {
		return api.Command{}, err
	}
	commands = slices.DeleteFunc(commands, func(c api.Command) bool { return id == "" || !strings.HasPrefix(c.ID, id) })
	switch len(commands) {
	case 0:
		return api.Command{}, fmt.Errorf("the session has no command %q: `cairn ps --all %s` lists them", id, session)
	case 1:
		return commands[0], nil
	}
	var candidates []string
	for _, c := range commands {
		candidates = append(candidates, c.ID)
	}
	return api.Command{}, api.Ambiguous("command", id, candidates)
}

func (a *app) attach() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attach SESSION COMMAND-ID",
		Short: "Follow a command that was left running",
		Long: `Print the output that a command's guest has kept, follow it to its end, and
exit with its code.

Ctrl-C leaves it running. If it has a terminal, your keys go to it, and Enter
followed by ~. leaves it running.`,
		Example: `  id=$(cairn exec agent --detach -- ./long-job)
  cairn attach agent "$id"`,
	}
	return a.command(cmd, 2, 2, func(ctx context.Context, args []string) error {
		session, err := a.client.Sessions.Get(ctx, args[0])
		if err != nil {
			return err
		}
		command, err := a.findCommand(ctx, args[0], args[1])
		if err != nil {
			return err
		}
		signals := catchSignals()
		defer signal.Stop(signals)
		input := command.Stdin && command.ExitCode == nil
		return relay{app: a, session: session.ID, id: command.ID, signals: signals, input: input, terminal: command.Terminal}.run(ctx)
	})
}

// numberedSignals is those whose numbers are the same on every system.
var numberedSignals = map[string]string{"1": "HUP", "2": "INT", "3": "QUIT", "6": "ABRT", "9": "KILL", "14": "ALRM", "15": "TERM"}

func (a *app) kill() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "kill SESSION COMMAND-ID... [--signal SIGNAL]",
		Short: "Signal commands in a session",
		Long:  "Signal a command's process group. KILL ends every process that the command\nstarted, even one that has left the group.",
		Example: `  cairn kill agent "$id"
  cairn kill agent "$id" --signal KILL`,
	}
	cmd.Flags().StringVarP(&name, "signal", "s", "TERM", "the `SIGNAL`, such as TERM, INT, HUP or KILL")
	return a.command(cmd, 2, many, func(ctx context.Context, args []string) error {
		name = "SIG" + strings.TrimPrefix(strings.ToUpper(cmp.Or(numberedSignals[name], name)), "SIG")
		var errs []error
		for _, id := range args[1:] {
			errs = append(errs, a.signalCommand(ctx, args[0], id, name))
		}
		return errors.Join(errs...)
	})
}

func (a *app) signalCommand(ctx context.Context, session, id, name string) error {
	command, err := a.findCommand(ctx, session, id)
	if err != nil {
		return err
	}
	if command.ExitCode != nil {
		return a.say("Command %s has already %s.", command.ID, commandState(command))
	}
	if err := a.client.Signal(ctx, session, command.ID, name); err != nil {
		return err
	}
	return a.say("Sent %s to command %s.", name, command.ID)
}
