package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (a *app) promote() *cobra.Command {
	var create api.PromotionCreate
	var abandon bool
	cmd := &cobra.Command{
		Use:   "promote FORK [--dry-run] [--force] [--abandon]",
		Short: "Send a staged fork's writes, and reject its siblings'",
		Long: `Send a staged fork's proposals in order. Once all are sent, the fork writes directly,
and the proposals of the other staged forks of its checkpoint are rejected.

It stops at the first that does not succeed, and says what to do. It is safe to run it
again, whatever stopped it. Until it has finished or been abandoned, no sibling can be promoted.`,
		Example: "  cairn promote attempt-2 --dry-run\n  cairn promote attempt-2",
	}
	cmd.Flags().BoolVar(&create.DryRun, "dry-run", false, "show exactly what would be sent, and send nothing")
	cmd.Flags().BoolVar(&create.Force, "force", false, "send proposals that contain a provisional ID, and pass over expired ones")
	cmd.Flags().BoolVar(&abandon, "abandon", false, "give up a promotion that has stopped, so that a sibling can be promoted")
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		if abandon && (create.DryRun || create.Force) {
			return usageError(cmd, "--abandon goes with no other flag")
		}
		if abandon {
			if err := a.client.AbandonPromotion(ctx, args[0]); err != nil {
				return err
			}
			return a.report(struct{}{}, "Session %s is not being promoted. What has been sent stays sent.", args[0])
		}
		create.SessionID = args[0]
		done, err := a.client.Promote(ctx, create)
		if err != nil {
			return err
		}
		if create.DryRun {
			return a.showDryRun(ctx, args[0], done)
		}
		if len(done.Proposals) > 0 && !a.json {
			err = a.proposalTable(ctx).print(a, done.Proposals)
		}
		return errors.Join(err, a.report(done, "Session %s now writes directly. Sent %s, and rejected %d of its siblings'.", args[0], count(len(done.Proposals), "proposal"), done.Rejected))
	})
}

func (a *app) showDryRun(ctx context.Context, session string, plan *api.Promotion) error {
	shown := []shownProposal{}
	for i, p := range plan.Proposals {
		write, err := a.client.ProposedWrite(ctx, p.ID)
		if err != nil {
			return err
		}
		if a.json {
			shown = append(shown, shownProposal{&p, write})
			continue
		}
		if err := a.printWrite(strings.TrimSpace(fmt.Sprintf("%d. %s %s", i+1, p.ID, proposalNote(p))), &p, write); err != nil {
			return err
		}
	}
	whole := struct {
		*api.Promotion
		Proposals []shownProposal `json:"proposals"`
	}{plan, shown}
	if plan.Obstacle != "" {
		return errors.Join(a.report(whole, "Nothing was sent."), errors.New("the promotion would be refused: "+plan.Obstacle))
	}
	return a.report(whole, "Nothing was sent. Promoting session %s would send %s.", session, count(len(plan.Proposals), "proposal"))
}
