package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// maxSamples only catches a slip of the finger.
const maxSamples = 10000

func (a *app) bench() *cobra.Command {
	var (
		builds, restores int
		template, policy string
		probe            api.Ready
		noBare           bool
	)
	cmd := &cobra.Command{
		Use:   "bench [--samples N] [--template TEMPLATE [--builds N] [--port PORT [--path PATH] | -- COMMAND...]]",
		Short: "Compare a fork with the bare VMM, and time a template of your own",
		Long: `Time forks of a standard guest, with no pool and from one, by turns with the bare
VMM's restores of it, and describe the machine. That needs the host's admin, and
an idle host: on a busy one, the ratios flatter Cairn.

With --template, first time three things, apart, for one of your templates:

  cold creation     from asking for a new build to its first response
  warm restoration  from asking for a session until it runs
  first response    from asking for a session until its application answers

The answer is to the template's ready check, unless you give a port or a command.
One restore that is not counted comes first, to fill the host's cache.

Each build runs the template's setup again, under its build policy. The sessions
have no egress unless you give a policy, and with one their actions are real.
All that bench makes is removed when it ends.`,
		Example: `  cairn bench
  cairn bench --template agent
  cairn bench --template agent --builds 0 --samples 50 --port 8080 --path /search?q=test
  cairn bench --template agent --json -- python3 -c 'import numpy'`,
	}
	flags := cmd.Flags()
	flags.StringVar(&template, "template", "", "the `TEMPLATE` to time")
	flags.BoolVar(&noBare, "no-bare", false, "leave out the comparison with the bare VMM")
	flags.IntVar(&restores, "samples", 10, "the `NUMBER` of restores")
	flags.IntVar(&builds, "builds", 1, "the `NUMBER` of cold creations, or 0 for none")
	flags.IntVar(&probe.Port, "port", 0, "the guest's `PORT` that must answer a GET with a status below 400")
	flags.StringVar(&probe.Path, "path", "", "the `PATH` of that GET (default /)")
	flags.StringVar((*string)(&probe.Timeout), "timeout", string(api.DefaultReadyTimeout), "the `DURATION` that each response may take")
	flags.StringVar(&policy, "policy", "", "the sessions' `POLICY` (default none)")
	return a.command(cmd, 0, many, func(ctx context.Context, args []string) error {
		probe.Command = args
		switch {
		case template == "" && (len(args) > 0 || slices.ContainsFunc([]string{"template", "no-bare", "builds", "port", "path", "timeout", "policy"}, flags.Changed)):
			return usageError(cmd, "--template is required with a command, and with any option but --samples")
		case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
			return usageError(cmd, "put -- before a command")
		case restores < 1 || restores > maxSamples:
			return usageError(cmd, "--samples %d is not between 1 and %d", restores, maxSamples)
		case builds < 0 || builds > maxSamples:
			return usageError(cmd, "--builds %d is not between 0 and %d", builds, maxSamples)
		case flags.Changed("port") && (probe.Port < 1 || probe.Port > 65535):
			return usageError(cmd, "--port %d is not between 1 and 65535", probe.Port)
		case probe.Port != 0 && len(probe.Command) > 0:
			return usageError(cmd, "give --port or a command, not both")
		case probe.Path != "" && (probe.Port == 0 || !strings.HasPrefix(probe.Path, "/")):
			return usageError(cmd, `--path needs --port, and must start with "/"`)
		case probe.Port != 0:
			probe.Path = cmp.Or(probe.Path, "/")
		}
		probe.Timeout = cmp.Or(probe.Timeout, api.DefaultReadyTimeout)
		if err := probe.Timeout.Validate(); err != nil {
			return usageError(cmd, "--timeout: %v", err)
		}
		b, err := a.newBenchmark(ctx, template, probe, policy)
		if err != nil {
			return err
		}
		report, err := b.run(ctx, builds, restores, !noBare)
		b.bar.clear()
		switch {
		case ctx.Err() != nil:
			return exitError{code: exitInterrupted, err: b.untidy}
		case err != nil:
			return errors.Join(err, b.untidy)
		}
		if template == "" && report.Bare.Unpooled == nil {
			return errors.Join(fmt.Errorf("nothing was measured: %s", report.Bare.NotMeasured), b.untidy)
		}
		return errors.Join(a.printBench(report), b.untidy)
	})
}

// newBenchmark falls back on the template's ready check if probe names none.
func (a *app) newBenchmark(ctx context.Context, ref string, probe api.Ready, policy string) (*benchmark, error) {
	if ref == "" {
		return &benchmark{client: a.client, bar: a.progressBar()}, nil
	}
	template, err := a.client.Templates.Get(ctx, ref)
	if err != nil {
		return nil, err
	}
	if template.State != api.TemplateReady {
		return nil, fmt.Errorf("template %q is %s, and bench needs one that is ready", template.Name, template.State)
	}
	if ready := template.Ready; ready != nil && probe.Port == 0 && len(probe.Command) == 0 {
		probe.Command, probe.Port, probe.Path = ready.Command, ready.Port, ready.Path
	}
	return &benchmark{client: a.client, bar: a.progressBar(), template: template, probe: probe, policy: policy}, nil
}
