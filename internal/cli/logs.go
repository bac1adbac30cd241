package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const consolePoll = 500 * time.Millisecond

func (a *app) logs() *cobra.Command {
	var egress, console, follow bool
	cmd := &cobra.Command{
		Use:   "logs SESSION [--console | --egress] [--follow]",
		Short: "Show what a session's workload, console or gateway has logged",
		Long: `Show the latest output of a session's workload, which is its template's start
command. Colours are dropped, and other control characters are shown as escapes.

The console holds the messages of the guest's kernel. hostd keeps it, so it can
be read after a crash, and reading it wakes nothing.`,
		Example: `  cairn logs agent --follow
  cairn logs agent --console
  cairn logs agent --egress`,
	}
	cmd.Flags().BoolVar(&console, "console", false, "show the VM's console instead")
	cmd.Flags().BoolVar(&egress, "egress", false, "show each outside request's host, rule and verdict instead")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing, until Ctrl-C")
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		if egress && (console || follow) {
			return usageError(cmd, "--egress goes with neither --console nor --follow")
		} else if egress {
			return a.egressLog(ctx, args[0])
		}
		session, err := a.client.Sessions.Get(ctx, args[0])
		if err != nil {
			return err
		}
		read, lines := a.workloadLog, &logLines{app: a}
		if console {
			read = a.consoleLog
		}
		err = read(ctx, session, follow, lines)
		if follow && ctx.Err() != nil {
			err = nil
		}
		return errors.Join(lines.flush(), err)
	})
}

func (a *app) workloadLog(ctx context.Context, session *api.Session, follow bool, lines *logLines) error {
	commands, err := a.client.Commands(ctx, session.ID)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(commands, func(c api.Command) bool { return c.ID == api.WorkloadID })
	if i < 0 {
		return fmt.Errorf("session %q has no workload, since its template has no start command: try --console, or `cairn attach` for another command's output", session.Name)
	}
	for offset := int64(0); follow || offset < commands[i].OutputBytes; {
		output, err := a.client.Output(ctx, session.ID, api.WorkloadID, offset)
		if err != nil {
			return err
		}
		if err := lines.add(output); err != nil {
			return err
		}
		if output.ExitCode != nil {
			err := lines.flush()
			fmt.Fprintf(a.err, "cairn: the workload has exited with code %d\n", *output.ExitCode)
			return err
		}
		offset = output.NextOffset
	}
	return nil
}

func (a *app) consoleLog(ctx context.Context, session *api.Session, follow bool, lines *logLines) error {
	for offset := int64(0); ; {
		output, err := a.client.Console(ctx, session.ID, offset)
		if err != nil {
			return err
		}
		if err := lines.add(output); err != nil || !follow {
			return err
		}
		offset = output.NextOffset
		select {
		case <-ctx.Done():
		case <-time.After(consolePoll):
		}
	}
}

func (a *app) egressLog(ctx context.Context, session string) error {
	entries, err := a.client.Egress(ctx, session)
	if err != nil {
		return err
	}
	slices.SortStableFunc(entries, func(x, y api.EgressEntry) int { return x.Time.Compare(y.Time) })
	return table[api.EgressEntry]{
		headings: []string{"TIME", "VERDICT", "STATUS", "RULE", "ACTION", "METHOD", "HOST", "PATH"},
		row: func(e api.EgressEntry) []string {
			return []string{when(e.Time), e.Verdict, number(e.Status), e.Rule, e.ActionID, e.Method, e.Host, e.Path}
		},
	}.print(a, entries)
}
