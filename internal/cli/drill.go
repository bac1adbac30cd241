package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// A drill's own exit codes.
const (
	exitDuplicate    = 2
	exitInconclusive = 3
	exitInterrupted  = 130
)

const (
	formatTable = "table"
	formatJSON  = "json"
	formatJUnit = "junit"

	// tidyLimit bounds the wait for hostd to remove a drill.
	tidyLimit = 5 * time.Minute
)

const drillHelp = `Interrupt an agent, and count what it does twice.

COMMAND runs the agent in a new session, and must exit with 0 when its work is
done. It is checkpointed before a write, while it waits for the answer, and just
after. It then finishes, and the checkpoint is rolled back to or forked: with
nothing changed, with the credential expired, or with the permission revoked.
A control, with the ledger off, must show a duplicate.

A stand-in answers and counts every write, so none reaches a real service. Reads,
such as model calls, are real unless --responses covers them. It also takes
email, tunnels and WebSockets. For a protocol that needs a real server, such as
Postgres, name a disposable one with --test-server: it gets every write.
The drill approves each write that waits for approval.

The exit code is 0 if the drill passed, 2 for a duplicate, and 3 if a duplicate
could have gone unseen.`

func (a *app) drill() *cobra.Command {
	var (
		create                                  api.DrillCreate
		responses, format                       string
		testServers                             []string
		env, moments, continuations, conditions []string
	)
	cmd := &cobra.Command{
		Use:   "drill --template TEMPLATE --policy POLICY [--responses FILE] [--format FORMAT] -- COMMAND [ARG...]",
		Short: "Interrupt an agent, and count what it does twice",
		Long:  drillHelp,
		Example: `  cairn drill --template agent --policy payments -- agent --pay inv-1001
  cairn drill --template agent --policy payments --write 2 --moment waiting -- agent
  cairn drill --template agent --policy orders --test-server database=10.0.0.5:5432 -- agent
  cairn drill --template agent --policy payments --format junit -- agent > drill.xml`,
	}
	flags := cmd.Flags()
	flags.StringVar(&create.TemplateID, "template", "", "the `TEMPLATE` that holds the agent")
	flags.StringVar(&create.PolicyID, "policy", "", "the `POLICY` to test, of which the drill uses copies")
	flags.StringVar(&responses, "responses", "", "a JSON `FILE` of the stand-in's responses, or - for standard input")
	flags.StringArrayVar(&testServers, "test-server", nil, "send a rule's tunnels or WebSockets to a test server, as `RULE=HOST:PORT` (repeatable)")
	flags.StringSliceVar(&create.Repeatable, "repeatable", nil, "`RULES` whose unguarded tunnels or WebSockets are safe to repeat")
	flags.StringVar(&format, "format", formatTable, "the report's `FORMAT`: table, json or junit")
	flags.StringVar((*string)(&create.Timeout), "timeout", string(api.DefaultDrillTimeout), "the `DURATION` that each run of the agent may take")
	flags.IntVar(&create.Write, "write", 1, "the `NUMBER` of the write to interrupt")
	flags.StringSliceVar(&moments, "moment", nil, "only these `MOMENTS`: before, waiting, after")
	flags.StringSliceVar(&continuations, "continuation", nil, "only these `CONTINUATIONS`: rollback, fork")
	flags.StringSliceVar(&conditions, "condition", nil, "only these `CONDITIONS`: unchanged, expired, revoked")
	flags.BoolVar(&create.Staged, "staged", false, "also run the agent in two staged forks, and promote one")
	flags.StringArrayVarP(&env, "env", "e", nil, "a variable, as `NAME=VALUE`, or NAME to pass on your own (repeatable)")
	flags.StringVar(&create.Dir, "dir", "", "the `DIRECTORY` in the guest to run it in")
	return a.command(cmd, 1, many, func(ctx context.Context, args []string) (err error) {
		switch {
		case cmd.ArgsLenAtDash() != 0:
			return usageError(cmd, "put -- before the agent's command")
		case create.TemplateID == "" || create.PolicyID == "":
			return usageError(cmd, "give both --template and --policy")
		case create.Write < 1:
			return usageError(cmd, "--write %d: the first write is 1", create.Write)
		case a.json && flags.Changed("format") && format != formatJSON:
			return usageError(cmd, "give --json or --format %s, not both", format)
		case a.json:
			format = formatJSON
		}
		var v api.Validator
		api.OneOf(&v, "--format", format, formatTable, formatJSON, formatJUnit)
		v.Nest("--timeout", create.Timeout.Validate())
		create.Command, create.TestServers = args, parseTestServers(&v, testServers)
		create.Moments = choices(&v, "--moment", moments, api.Moments())
		create.Continuations = choices(&v, "--continuation", continuations, api.Continuations())
		create.Conditions = choices(&v, "--condition", conditions, api.Conditions())
		if err := v.Err(); err != nil {
			return err
		}
		if create.Env, err = environment(env); err != nil {
			return err
		}
		if flags.Changed("responses") {
			if create.Responses, err = a.readDrillResponses(ctx, responses); err != nil {
				return fmt.Errorf("--responses %s: %w", responses, err)
			}
		}
		return a.runDrill(ctx, create, format)
	})
}

func parseTestServers(v *api.Validator, given []string) map[string]string {
	servers := map[string]string{}
	for _, text := range given {
		rule, address, _ := strings.Cut(text, "=")
		rule, address = strings.TrimSpace(rule), strings.TrimSpace(address)
		switch {
		case rule == "" || address == "":
			v.Addf("--test-server", "%q is not a rule and an address, such as database=10.0.0.5:5432", text)
		case servers[rule] != "":
			v.Addf("--test-server", "rule %q is given twice", rule)
		}
		servers[rule] = address
	}
	return servers
}

func choices[T ~string](v *api.Validator, flag string, given []string, allowed []T) (chosen []T) {
	for _, text := range given {
		if choice := T(strings.TrimSpace(text)); choice != "" {
			api.OneOf(v, flag, choice, allowed...)
			chosen = append(chosen, choice)
		}
	}
	return chosen
}

func (a *app) runDrill(ctx context.Context, create api.DrillCreate, format string) error {
	// Ctrl-C must not cut this short, or a drill could start with its ID unknown.
	starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	started, err := a.client.StartDrill(starting, create)
	if err != nil {
		return err
	}
	report, err := a.client.WaitDrill(ctx, started.ID, a.drillProgress())
	interrupted := err != nil && ctx.Err() != nil
	if interrupted {
		fmt.Fprintln(a.err, "Cancelling the drill. Press Ctrl-C again to leave that to hostd.")
	} else if err != nil {
		return fmt.Errorf("drill %s could not be followed, and hostd will tidy it away: %w", started.ID, err)
	} else {
		err = a.printDrill(report, format)
	}
	tidying, stop := signal.NotifyContext(context.WithoutCancel(ctx), os.Interrupt, syscall.SIGTERM)
	defer stop()
	tidying, cancel = context.WithTimeout(tidying, tidyLimit)
	defer cancel()
	untidy := a.client.DeleteDrill(tidying, started.ID)
	switch {
	case interrupted:
		return exitError{code: exitInterrupted, err: untidy}
	case err != nil:
		return errors.Join(err, untidy)
	}
	return drillExit(report, untidy)
}

func drillExit(report *api.Drill, untidy error) error {
	if report.State == api.DrillPassed {
		return untidy
	}
	exit := exitError{code: exitFailure, err: errors.Join(errors.New(report.Summary), untidy)}
	switch report.State {
	case api.DrillDuplicated:
		exit.code = exitDuplicate
	case api.DrillInconclusive:
		exit.code = exitInconclusive
	}
	return exit
}

// drillProgress names each stage as it begins, apart from the report.
func (a *app) drillProgress() func(*api.Drill) {
	last := ""
	return func(d *api.Drill) {
		stage := fmt.Sprintf("case %d of %d", min(len(d.Cases)+1, d.Planned), d.Planned)
		if d.Baseline == nil {
			stage = "the baseline"
		} else if d.Control == nil {
			stage = "the control"
		}
		if stage != last {
			last = stage
			fmt.Fprintf(a.err, "Running %s\n", stage)
		}
	}
}
