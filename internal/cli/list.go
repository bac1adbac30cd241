package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// listFlags are those of a list of named objects.
type listFlags struct {
	client.Filter
	cmd          *cobra.Command
	labels       []string
	since, until string
}

func newListFlags(cmd *cobra.Command) *listFlags {
	f := &listFlags{cmd: cmd}
	cmd.Flags().StringArrayVar(&f.labels, "label", nil, "only those with this label, as `KEY=VALUE` (repeatable)")
	cmd.Flags().StringVar(&f.since, "since", "", "only those created since `WHEN`: a duration ago such as 2h, a date, or an RFC 3339 time")
	cmd.Flags().StringVar(&f.until, "until", "", "only those created before `WHEN`")
	cmd.Flags().BoolVar(&f.NewestFirst, "newest-first", false, "list the newest first")
	cmd.Flags().IntVar(&f.Limit, "limit", 0, "only the newest `N`, newest first")
	return f
}

func (f *listFlags) addState(states string) {
	f.cmd.Flags().StringVar(&f.State, "state", "", "only those whose state is this `WORD`: "+states)
}

func (f *listFlags) addDescent() {
	f.cmd.Flags().StringVar(&f.Template, "template", "", "only those that began from this `TEMPLATE`")
	f.cmd.Flags().StringVar(&f.Lineage, "lineage", "", "only those in the family of this `SESSION` or checkpoint")
}

func (f *listFlags) parse() error {
	if f.cmd.Flags().Changed("limit") && f.Limit < 1 {
		return usageError(f.cmd, "--limit must be at least 1")
	}
	f.NewestFirst = f.NewestFirst || f.Limit > 0
	var errs [3]error
	f.Labels, errs[0] = pairs("label", f.labels)
	f.Since, errs[1] = parsePast("since", f.since)
	f.Until, errs[2] = parsePast("until", f.until)
	return errors.Join(errs[:]...)
}

func parsePast(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if length, err := api.Duration(text).Parse(); err == nil {
		return time.Now().Add(-length), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf(`--%s %q is not a duration such as "2h", a date such as "2030-01-31", or a time such as "2030-01-31T12:00:00Z"`, flag, text)
}

// findAll returns what the flags select, in the usual order unless they ask for the newest first.
func findAll[T any, P named[T]](ctx context.Context, f *listFlags, find func(context.Context, client.Filter) ([]T, error), usual func(x, y *api.Meta) int) ([]T, error) {
	if err := f.parse(); err != nil {
		return nil, err
	}
	items, err := find(ctx, f.Filter)
	if !f.NewestFirst {
		slices.SortStableFunc(items, func(x, y T) int { return usual(P(&x).Metadata(), P(&y).Metadata()) })
	}
	return items, err
}

func byName(x, y *api.Meta) int      { return strings.Compare(x.Name, y.Name) }
func oldestFirst(x, y *api.Meta) int { return x.CreatedAt.Compare(y.CreatedAt) }

// listCommand takes the choices of --state, for a kind that has them.
func listCommand[T, C, U any, P named[T]](a *app, plural string, from collection[T, C, U], t table[T], states ...string) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List " + plural + ", by name"}
	flags := newListFlags(cmd)
	if len(states) > 0 {
		flags.addState(strings.Join(states, ", "))
	}
	return a.command(cmd, 0, 0, func(ctx context.Context, _ []string) error {
		items, err := findAll[T, P](ctx, flags, from().Find, byName)
		if err != nil {
			return err
		}
		return t.print(a, items)
	})
}

func (a *app) warnOfUnreadable(u api.Unreadable) {
	fmt.Fprintln(a.err, printable(fmt.Sprintf("cairn: %s %s is left out: %s", u.Kind, u.ID, u.Cause)))
}
