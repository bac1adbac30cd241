package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// forwarded is the signals that go to the command rather than end cairn.
var forwarded = map[os.Signal]string{
	os.Interrupt:    "SIGINT",
	syscall.SIGTERM: "SIGTERM",
	syscall.SIGHUP:  "SIGHUP",
	syscall.SIGQUIT: "SIGQUIT",
}

// interruptsToKill lets a user leave a command that ignores Ctrl-C.
const interruptsToKill = 3

func (a *app) exec() *cobra.Command {
	var create api.CommandCreate
	var env []string
	var noStdin bool
	cmd := &cobra.Command{
		Use:   "exec SESSION [--detach] [-e NAME=VALUE] -- COMMAND [ARG...]",
		Short: "Run a command in a session",
		Long: `Run a command in a session, with this process's standard input and output.
No shell reads the arguments. Signals are passed on, and a third Ctrl-C kills it.

The exit code is the command's, 127 if its program could not be started, or 125
if Cairn itself failed.`,
		Example: `  cairn exec agent -- cat /run/cairn/identity.json
  tar c src | cairn exec agent -- tar x -C /root
  cairn exec agent --detach -e LEVEL=debug -- ./long-job`,
	}
	cmd.Flags().BoolVarP(&create.Detach, "detach", "d", false, "print the command's ID and leave it running")
	cmd.Flags().StringArrayVarP(&env, "env", "e", nil, "a variable, as `NAME=VALUE`, or NAME to pass on your own (repeatable)")
	cmd.Flags().StringVar(&create.Dir, "dir", "", "the `DIRECTORY` in the guest to run it in")
	cmd.Flags().BoolVarP(&noStdin, "no-stdin", "n", false, "give it no input, and leave standard input unread")
	return a.command(cmd, 2, many, func(ctx context.Context, args []string) (err error) {
		// Without the dashes, a flag meant for the command could be taken as ours.
		if cmd.ArgsLenAtDash() != 1 {
			return usageError(cmd, "put -- between the session and the command")
		}
		create.Command, create.Stdin = args[1:], !create.Detach && !noStdin
		if create.Env, err = environment(env); err != nil {
			return err
		}
		err = a.runCommand(ctx, args[0], create)
		if api.HasCode(err, api.CodeCannotRun) {
			return exitError{code: exitCannotRun, err: err}
		}
		return err
	})
}

func environment(flags []string) (map[string]string, error) {
	env := map[string]string{}
	for _, flag := range flags {
		name, value, ok := strings.Cut(flag, "=")
		if !ok {
			if value, ok = os.LookupEnv(name); !ok {
				return nil, fmt.Errorf("--env %s: that variable is not set here: write %[1]s=VALUE", name)
			}
		}
		env[name] = value
	}
	return env, nil
}

func (a *app) runCommand(ctx context.Context, ref string, create api.CommandCreate) error {
	// By ID, so that renaming the session does not cut the command off.
	session, err := a.client.Sessions.Get(ctx, ref)
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 8)
	defer signal.Stop(signals)
	// Catching SIGPIPE turns a closed output into an error, so that the command
	// is not left blocked in the guest.
	signal.Notify(signals, syscall.SIGPIPE)
	for s := range forwarded {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	command, err := a.client.StartCommand(ctx, session.ID, create)
	if err != nil {
		return err
	}
	if create.Detach {
		return a.report(command, "%s", command.ID)
	}

	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cancel(nil)
	go a.forward(ctx, cancel, signals, session.ID, command.ID)
	stdio := client.Stdio{Out: a.out, Err: a.err}
	if create.Stdin {
		stdio.In = a.in
	}
	code, err := a.client.Attach(ctx, session.ID, command.ID, stdio)
	if err == nil {
		return exitError{code: code}
	}
	a.client.Abandon(ctx, session.ID, command.ID)
	if errors.Is(err, syscall.EPIPE) && errors.As(err, new(*os.PathError)) {
		return exitError{code: exitBrokenPipe}
	}
	return err
}

func (a *app) forward(ctx context.Context, giveUp context.CancelCauseFunc, signals <-chan os.Signal, session, command string) {
	for interrupts := 0; ; {
		select {
		case <-ctx.Done():
			return
		case s := <-signals:
			if s == os.Interrupt {
				interrupts++
			}
			if interrupts == interruptsToKill {
				giveUp(errors.New("interrupted three times"))
			} else if name, ok := forwarded[s]; ok {
				// In the background, so that Ctrl-C is counted while hostd is away.
				go func() {
					if err := a.client.Signal(ctx, session, command, name); err != nil {
						giveUp(fmt.Errorf("passing on %s: %w", name, err))
					}
				}()
			}
		}
	}
}
