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
be read after a crash, and reading it wakes nothing. The console and the egress
log follow a session from host to host, and say where lines were lost.`,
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
	written, err := a.workloadBytes(ctx, session)
	if err != nil {
		return err
	}
	for offset := int64(0); follow || offset < written; {
		output, err := a.client.Output(ctx, session.ID, api.WorkloadID, offset)
		if _, answered := errors.AsType[*api.Problem](err); answered && follow {
			offset, err = a.rejoin(ctx, session, offset, err)
			if err == nil {
				continue
			}
		}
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

func (a *app) workloadBytes(ctx context.Context, session *api.Session) (int64, error) {
	commands, err := a.client.Commands(ctx, session.ID)
	if err != nil {
		return 0, err
	}
	i := slices.IndexFunc(commands, func(c api.Command) bool { return c.ID == api.WorkloadID })
	if i < 0 {
		return 0, fmt.Errorf("session %q has no workload, since its template has no start command: try --console, or `cairn attach` for another command's output", session.Name)
	}
	return commands[i].OutputBytes, nil
}

// rejoin returns where to read on after a failure, if the session has since gone on in another execution.
func (a *app) rejoin(ctx context.Context, session *api.Session, offset int64, failure error) (int64, error) {
	written, err := a.workloadBytes(ctx, session) // this waits for a move to end
	if err != nil {
		return 0, failure
	}
	latest, err := a.client.Sessions.Get(ctx, session.ID)
	if err != nil || latest.ExecutionID == session.ExecutionID {
		return 0, failure
	}
	*session = *latest
	if written < offset {
		fmt.Fprintln(a.err, "cairn: the session has gone back to an earlier state, and its output with it")
	}
	return min(offset, written), nil
}

func (a *app) consoleLog(ctx context.Context, session *api.Session, follow bool, lines *logLines) error {
	for offset := int64(0); ; {
		output, err := a.client.Console(ctx, session.ID, offset)
		if follow && api.HasCode(err, api.CodeUnavailable) {
			fmt.Fprintln(a.err, "cairn: still waiting:", printable(err.Error()))
			output, err = &api.Output{NextOffset: offset}, nil // another host may yet take the session
		}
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
	return table[api.EgressEntry]{
		headings: []string{"TIME", "VERDICT", "STATUS", "RULE", "ACTION", "METHOD", "HOST", "PATH"},
		row: func(e api.EgressEntry) []string {
			return []string{when(e.Time), e.Verdict, number(e.Status), e.Rule, e.ActionID, e.Method, e.Host, e.Path}
		},
	}.print(a, inOrder(entries))
}

// inOrder compares only one execution's times, since hosts' clocks differ. A mark of lost entries keeps its place.
func inOrder(entries []api.EgressEntry) []api.EgressEntry {
	var groups [][]api.EgressEntry
	groupOf := map[string]int{}
	for _, e := range entries {
		i, known := groupOf[e.ExecutionID]
		switch {
		case e.Verdict == api.VerdictLogLost:
			delete(groupOf, e.ExecutionID)
			groups = append(groups, []api.EgressEntry{e})
		case known:
			groups[i] = append(groups[i], e)
		default:
			groupOf[e.ExecutionID], groups = len(groups), append(groups, []api.EgressEntry{e})
		}
	}
	ordered := make([]api.EgressEntry, 0, len(entries))
	for _, group := range groups {
		slices.SortStableFunc(group, func(x, y api.EgressEntry) int { return x.Time.Compare(y.Time) })
		ordered = append(ordered, group...)
	}
	return ordered
}
