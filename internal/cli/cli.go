// Package cli is the cairn command: its arguments, and how it prints results.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// Exit codes, besides those of a command in a guest.
const (
	exitFailure = 1
	exitDamaged = 2
	// exec's own codes are those of env and timeout, clear of most programs'.
	exitTimedOut    = 124
	exitExecFailure = 125
	exitCannotRun   = 127
	exitHungUp      = 129
	exitBrokenPipe  = 141
)

// exitError ends the program with a code, and with a message if err is set.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprintf("exit code %d: %v", e.code, e.err) }

// app is what every command works with.
type app struct {
	in       io.Reader
	out, err io.Writer
	config   client.Config
	json     bool
	// client is set just before a command runs.
	client *client.Client
}

// Main runs the command that args name, and returns the process's exit code.
func Main(version string, args []string, in io.Reader, out, errOut io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	a := &app{in: in, out: out, err: errOut, config: client.Config{UserAgent: "cairn/" + version}}
	root := a.root(version)
	root.SetArgs(args)
	ran, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{code: exitFailure, err: err}
		if slices.Contains([]string{"exec", "shell", "attach"}, ran.Name()) {
			exit.code = exitExecFailure
		}
	}
	if exit.err != nil {
		// A failed boot quotes the guest's console, line by line.
		for line := range strings.Lines("cairn: " + exit.err.Error()) {
			fmt.Fprintln(errOut, printable(plainLine(line)))
		}
	}
	return exit.code
}

func (a *app) root(version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "cairn",
		Short: "Run, checkpoint, fork and roll back agents in microVMs",
		Long: `Run, checkpoint, fork and roll back agents in microVMs.

Name an object by its name, its ID, or the beginning of its ID. cairn talks to
the local hostd, unless CAIRN_ENDPOINT says otherwise. It also reads CAIRN_TOKEN,
CAIRN_CA_CERT and CAIRN_PROJECT, as the Terraform provider does.`,
		Example: `  cairn session create agent --template base
  cairn exec agent -- sh -c 'echo remembered > /dev/shm/note'
  cairn checkpoint create agent --name ready
  cairn fork ready --name attempt --count 3`,
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.in)
	root.SetOut(a.out)
	root.SetErr(a.err)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usageError(cmd, "%v", err) })
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print API objects as JSON")
	flags.StringVar(&a.config.Endpoint, "endpoint", "", "the `URL` of hostd (default $CAIRN_ENDPOINT, or "+client.DefaultEndpoint+")")
	flags.StringVar(&a.config.Project, "project", "", "the `NAME` of the project (default $CAIRN_PROJECT, the token's, or default)")
	root.AddCommand(a.template(), a.policy(), a.secret(), a.session(), a.checkpoint(), a.fork(), a.restore(), a.exec(), a.logs(), a.ledger(), a.drill())
	root.AddCommand(a.token(), a.project(), a.host(), a.check(), a.gc(), a.store(), a.backup(), a.bench())
	root.AddCommand(a.shell(), a.ps(), a.attach(), a.kill(), a.cp(), a.forward(), a.tree(), a.mcp())
	root.AddCommand(a.events(), a.webhook(), a.proposal(), a.promote())
	root.AddCommand(a.diff(), a.console())
	a.addCompletion(root)
	return root
}

func usageError(cmd *cobra.Command, format string, args ...any) error {
	return fmt.Errorf("%s\nUsage: %s\nSee `%s --help`", fmt.Sprintf(format, args...), cmd.UseLine(), cmd.CommandPath())
}

// group is a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        name + " COMMAND",
		Short:                      short,
		DisableFlagsInUseLine:      true,
		SuggestionsMinimumDistance: 2,
		// Left to itself, cobra answers a mistyped command with help and success.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			hint := ""
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				hint = fmt.Sprintf(": did you mean %q?", near[0])
			}
			return usageError(cmd, "%q is not a command of %s%s", args[0], cmd.CommandPath(), hint)
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// many is a number of arguments with no upper limit.
const many = int(^uint(0) >> 1)

// command completes cmd as one that calls hostd, and takes from least to most
// arguments.
func (a *app) command(cmd *cobra.Command, least, most int, run func(ctx context.Context, args []string) error) *cobra.Command {
	cmd.DisableFlagsInUseLine = true
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) < least {
			return usageError(cmd, "an argument is missing")
		}
		if len(args) > most {
			return usageError(cmd, "unexpected argument %q", args[most])
		}
		if a.client, err = client.New(a.config.OrEnv()); err != nil {
			return fmt.Errorf("a flag or CAIRN_* variable is wrong: %w", err)
		}
		defer a.client.Close()
		a.client.OnUnreadable = a.warnOfUnreadable
		return run(cmd.Context(), args)
	}
	return cmd
}

// pairs reads the KEY=VALUE arguments of a repeated flag. The result is never nil.
func pairs(flag string, values []string) (map[string]string, error) {
	result := map[string]string{}
	for _, pair := range values {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("--%s %q is not of the form KEY=VALUE", flag, pair)
		}
		result[key] = value
	}
	return result, nil
}

// ifSet returns the field of a request: value, or nil if the flag was not given.
func ifSet[T any](cmd *cobra.Command, flag string, value T) *T {
	if !cmd.Flags().Changed(flag) {
		return nil
	}
	return &value
}
