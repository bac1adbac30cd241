package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// bestShell starts no login shell, whose profile would replace the image's PATH.
const bestShell = `if command -v bash >/dev/null 2>&1; then exec bash; else exec /bin/sh; fi`

// commandFlags are those that exec and shell share.
type commandFlags struct {
	create   api.CommandCreate
	env      []string
	terminal bool
}

func (f *commandFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&f.env, "env", "e", nil, "a variable, as `NAME=VALUE`, or NAME to pass on your own (repeatable)")
	cmd.Flags().StringVar(&f.create.Dir, "dir", "", "the `DIRECTORY` in the guest to run it in (default the image's)")
	cmd.Flags().StringVarP(&f.create.User, "user", "u", "", "the `USER[:GROUP]` to run it as, by name or number (default the image's)")
}

func (a *app) exec() *cobra.Command {
	var flags commandFlags
	var noStdin bool
	cmd := &cobra.Command{
		Use:   "exec SESSION [-t] [--detach] [--timeout DURATION] -- COMMAND [ARG...]",
		Short: "Run a command in a session",
		Long: `Run a command in a session, with this process's standard input and output.
No shell reads the arguments. Signals are passed on, and a third Ctrl-C kills it.

The exit code is the command's, 124 if it timed out, 127 if its program could
not be started, or 125 if Cairn itself failed.`,
		Example: `  cairn exec agent -- cat /run/cairn/identity.json
  cairn exec agent --user app --dir /srv --timeout 10m -- make test
  cairn exec agent --detach -e LEVEL=debug -- ./long-job
  cairn exec agent -t -- top`,
	}
	flags.register(cmd)
	create := &flags.create
	cmd.Flags().BoolVarP(&create.Detach, "detach", "d", false, "print the command's ID and leave it running")
	cmd.Flags().BoolVarP(&flags.terminal, "tty", "t", false, "give it a terminal")
	cmd.Flags().StringVar((*string)(&create.Timeout), "timeout", "", "kill it, and all that it started, after this `DURATION`")
	cmd.Flags().BoolVarP(&noStdin, "no-stdin", "n", false, "give it no input, and leave standard input unread")
	return a.command(cmd, 2, many, func(ctx context.Context, args []string) error {
		// Without the dashes, a flag meant for the command could be taken as ours.
		if cmd.ArgsLenAtDash() != 1 {
			return usageError(cmd, "put -- between the session and the command")
		}
		create.Command, create.Stdin = args[1:], !create.Detach && !noStdin
		return a.runCommand(ctx, args[0], flags)
	})
}

func (a *app) shell() *cobra.Command {
	var flags commandFlags
	cmd := &cobra.Command{
		Use:   "shell SESSION [--user USER]",
		Short: "Open a shell in a session",
		Long: `Open a terminal in a session, running bash if the image has it and sh if not.
If it stops answering, press Enter and type ~. to leave.

When standard input is not a terminal, the shell reads it as a script.`,
		Example: "  cairn shell agent --user root",
	}
	flags.register(cmd)
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		_, flags.terminal = terminalOf(a.in)
		flags.create.Command, flags.create.Stdin = []string{"/bin/sh", "-c", bestShell}, true
		return a.runCommand(ctx, args[0], flags)
	})
}

func environment(flags []string) (map[string]string, error) {
	env := map[string]string{}
	for _, flag := range flags {
		name, value, ok := strings.Cut(flag, "=")
		if !ok {
			value, ok = os.LookupEnv(name)
			if !ok {
				return nil, fmt.Errorf("--env %s: that variable is not set here: write %[1]s=VALUE", name)
			}
		}
		env[name] = value
	}
	return env, nil
}

func (a *app) runCommand(ctx context.Context, ref string, flags commandFlags) (err error) {
	create := flags.create
	if flags.terminal {
		create.Terminal = new(a.terminalSize())
		if name := os.Getenv("TERM"); name != "" {
			flags.env = append([]string{"TERM=" + name}, flags.env...)
		}
	}
	create.Env, err = environment(flags.env)
	if err := errors.Join(err, create.Validate()); err != nil {
		return err
	}
	// By ID, so that renaming the session does not cut the command off.
	session, err := a.client.Sessions.Get(ctx, ref)
	if err != nil {
		return err
	}
	signals := catchSignals()
	defer signal.Stop(signals)
	command, err := a.client.StartCommand(ctx, session.ID, create)
	switch {
	case api.HasCode(err, api.CodeCannotRun):
		return exitError{code: exitCannotRun, err: err}
	case err != nil:
		return err
	case create.Detach:
		return a.report(command, "%s", command.ID)
	}
	r := relay{app: a, session: session.ID, id: command.ID, signals: signals, owned: true, input: create.Stdin, terminal: flags.terminal}
	return r.run(ctx)
}
