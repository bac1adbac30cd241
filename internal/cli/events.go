package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

var eventTable = table[api.Event]{
	headings: []string{"TIME", "TYPE", "OBJECT", "ACTOR", "CURSOR", "DETAILS"},
	row: func(e api.Event) []string {
		var details []string
		for name, value := range api.Sorted(e.Data) {
			// A session's many IDs would crowd out the rest.
			if !strings.HasSuffix(name, "_id") || e.Type == "session.rolled_back" {
				details = append(details, name+"="+value)
			}
		}
		return []string{when(e.At), e.Type, cmp.Or(e.ObjectName, e.ObjectID), e.Actor, e.Cursor, strings.Join(details, " ")}
	},
}

func (a *app) events() *cobra.Command {
	var (
		filter api.EventFilter
		follow bool
	)
	cmd := &cobra.Command{
		Use:   "events [--follow] [--since CURSOR] [--type TYPE] [--object OBJECT] [--cluster]",
		Short: "Show who did what, oldest first",
		Long: `Show who did what, oldest first. With --json it prints an array, or with
--follow too, one object to a line.`,
		Example: `  cairn events --since 2h --object agent
  cairn events --follow --since now --type action.in_doubt --type 'session.*'`,
	}
	flags := cmd.Flags()
	flags.BoolVarP(&follow, "follow", "f", false, "go on printing events as they happen")
	flags.StringVar(&filter.Since, "since", "", "only those after this `CURSOR`, or since a duration ago, a date, an RFC 3339 time or now")
	flags.StringSliceVar(&filter.Types, "type", nil, "only those of this `TYPE`, such as action.in_doubt or session.* (repeatable)")
	flags.StringVar(&filter.Object, "object", "", "only those about the `OBJECT` with this name or ID")
	flags.BoolVar(&filter.Cluster, "cluster", false, "show the cluster's events, such as its hosts', instead of the project's")
	return a.command(cmd, 0, 0, func(ctx context.Context, _ []string) error {
		if at, err := parsePast("since", filter.Since); err == nil && !at.IsZero() {
			filter.Since = at.UTC().Format(time.RFC3339Nano)
		}
		if follow {
			return a.followEvents(ctx, filter)
		}
		found, err := a.client.Events(ctx, filter)
		if err != nil {
			return err
		}
		return eventTable.print(a, found)
	})
}

func (a *app) followEvents(ctx context.Context, filter api.EventFilter) error {
	err := a.client.FollowEvents(ctx, filter, func(e api.Event) error {
		if a.json {
			return a.encodeJSON(e, "")
		}
		return a.align([][]string{eventTable.row(e)})
	})
	if ctx.Err() != nil {
		return nil //nolint:nilerr // an interrupt is how following ends
	}
	return err
}
