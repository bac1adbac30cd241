package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/client"
)

// place is a path here, or in a session.
type place struct{ session, path string }

func parsePlace(arg string) place {
	session, path, found := strings.Cut(arg, ":")
	if !found || session == "" || strings.ContainsAny(session, `/\`) || filepath.VolumeName(arg) != "" {
		return place{path: arg}
	}
	return place{session: session, path: cmp.Or(path, ".")}
}

func (a *app) cp() *cobra.Command {
	var user string
	cmd := &cobra.Command{
		Use:   "cp SOURCE... DESTINATION",
		Short: "Copy files and directories into or out of a session",
		Long: `Copy files and directories into or out of a session. Write the session's side as
SESSION:PATH, and a local name that holds a colon as ./NAME.

As with cp -R, the copy goes inside a destination that is a directory, and
otherwise takes its name. A source that ends in /. stands for its content.`,
		Example: `  cairn cp ./project agent:/work
  cairn cp agent:/work/report.pdf .
  cairn cp agent:/work/out/. ./results`,
	}
	cmd.Flags().StringVarP(&user, "user", "u", "", "the `USER[:GROUP]` to own what goes into the session (default the image's)")
	return a.command(cmd, 2, many, func(ctx context.Context, args []string) error {
		sources, to := args[:len(args)-1], parsePlace(args[len(args)-1])
		for _, source := range sources {
			if from := parsePlace(source); (from.session == "") == (to.session == "") || from.path == "" || to.path == "" {
				return usageError(cmd, "one side must be SESSION:PATH, and the other a local path")
			}
		}
		if user != "" && to.session == "" {
			return usageError(cmd, "--user is for a copy into a session")
		}
		if len(sources) > 1 {
			to.path += "/." // which must be a directory already
		}
		var copies []*api.Copy
		for _, source := range sources {
			copied, err := a.copyOne(ctx, parsePlace(source), to, user)
			if err != nil {
				return fmt.Errorf("copying %s: %w", source, err)
			}
			copies = append(copies, copied)
			if copied.Skipped > 0 {
				fmt.Fprintf(a.err, "cairn: left out %d of the entries in %s: sockets, pipes and devices are not copied\n", copied.Skipped, printable(source))
			}
			if err := a.say("Copied %s (%s) to %s.", count(copied.Files, "file"), mebibytes(copied.Bytes), copied.Path); err != nil {
				return err
			}
		}
		switch {
		case !a.json:
			return nil
		case len(copies) == 1:
			return a.printJSON(copies[0])
		}
		return a.printJSON(copies)
	})
}

func (a *app) copyOne(ctx context.Context, from, to place, user string) (*api.Copy, error) {
	var progress client.CopyProgress
	if bar := a.progressBar(); bar.width > 0 {
		defer bar.clear()
		progress = func(done, total int64) { bar.show(from.path, done, total) }
	}
	if from.session != "" {
		return a.client.CopyOut(ctx, from.session, from.path, to.path, progress)
	}
	return a.client.CopyIn(ctx, to.session, from.path, api.CopyTarget{Path: to.path, User: user}, progress)
}
