package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

func (a *app) proposal() *cobra.Command {
	return group("proposal", "See and decide the writes that wait for a person", a.proposalList(), a.proposalShow(), a.proposalApprove(), a.proposalReject())
}

func (a *app) proposalTable(ctx context.Context) table[api.Proposal] {
	session := namer(ctx, a.client.Sessions)
	return table[api.Proposal]{
		headings: []string{"ID", "STATE", "SESSION", "CREATED", "METHOD", "URL", "NOTE"},
		row: func(p api.Proposal) []string {
			return []string{p.ID, string(p.State), session(p.SessionID), when(p.CreatedAt), p.Method, strings.TrimSpace(p.Origin + p.Path + " " + p.Operation), proposalNote(p)}
		},
	}
}

// proposalNote says what to know before deciding.
func proposalNote(p api.Proposal) string {
	switch {
	case p.State != api.ProposalPending:
		return p.Reason
	case p.ActionID != "":
		return strings.TrimSpace(fmt.Sprintf("tried as %s: %s %s", p.ActionID, p.ActionState, number(p.Status)))
	case len(p.ProvisionalIDs) > 0:
		return "contains a provisional ID"
	}
	return ""
}

func (a *app) proposalList() *cobra.Command {
	var filter api.ProposalFilter
	cmd := &cobra.Command{
		Use: "list [--session SESSION] [--state STATE]", Aliases: []string{"ls"}, Short: "List proposals, oldest first",
		Example: "  cairn proposal list --state pending",
	}
	cmd.Flags().StringVar(&filter.Session, "session", "", "only those of this `SESSION`")
	cmd.Flags().StringVar(&filter.Checkpoint, "checkpoint", "", "only those that this `CHECKPOINT` carries")
	cmd.Flags().StringVar((*string)(&filter.State), "state", "", "only those in this `STATE`: pending, sent, rejected, withdrawn or expired")
	return a.command(cmd, 0, 0, func(ctx context.Context, _ []string) error {
		if err := filter.Validate(); err != nil {
			return err
		}
		proposals, err := a.client.Proposals(ctx, filter)
		if err != nil {
			return err
		}
		return a.proposalTable(ctx).print(a, proposals)
	})
}

// shownProposal is a proposal with its write.
type shownProposal struct {
	*api.Proposal
	Write *api.ProposedWrite `json:"write"`
}

func (a *app) proposalShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a proposal, and exactly what it would send",
		Long: `Show a proposal. If you may write in the project, also show exactly what it would send,
but for credentials. With --json, the body is whole, in base64.`,
		Example: "  cairn proposal show ID\n  cairn proposal show ID --json | jq -r .write.body | base64 -d",
	}
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		p, err := a.client.Proposal(ctx, args[0])
		if err != nil {
			return err
		}
		write, err := a.client.ProposedWrite(ctx, p.ID)
		switch {
		case api.HasCode(err, api.CodeForbidden):
			fmt.Fprintln(a.err, "Its write is shown only to those who may write in the project.")
			return a.show(p)
		case err != nil:
			return errors.Join(a.show(p), err)
		case a.json:
			return a.printJSON(shownProposal{p, write})
		}
		return errors.Join(a.show(p), a.printWrite("Write:", p, write))
	})
}

func (a *app) printWrite(title string, p *api.Proposal, w *api.ProposedWrite) error {
	first, header := w.Method+" "+p.Origin+w.Target, w.Header
	if w.Protocol == api.ProtocolSMTP {
		first, header = p.Method+" "+p.Origin, map[string][]string{"Envelope-From": {w.From}, "Envelope-To": w.To}
		if w.Login != "" {
			header["Login"] = []string{w.Login}
		}
	}
	var text strings.Builder
	text.WriteString("\n" + printable(title) + "\n")
	writeMessage(&text, first, header, w.Body)
	_, err := fmt.Fprint(a.out, text.String())
	return err
}

func (a *app) proposalApprove() *cobra.Command {
	cmd := &cobra.Command{
		Use: "approve ID", Short: "Send a proposal",
		Long: "Send a proposal, under its session's present policy. It is safe to run this again: a proposal is sent once.",
	}
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		p, err := a.client.Approve(ctx, args[0])
		if err != nil {
			return err
		}
		if p.Status == 0 {
			return a.report(p, "Proposal %s has been sent.", p.ID)
		}
		return a.report(p, "Proposal %s has been sent, as action %s, and the service answered %d.", p.ID, p.ActionID, p.Status)
	})
}

func (a *app) proposalReject() *cobra.Command {
	var reject api.ProposalReject
	cmd := &cobra.Command{Use: "reject ID [--reason TEXT]", Short: "Turn a proposal down", Example: "  cairn proposal reject ID --reason 'the amount is wrong'"}
	cmd.Flags().StringVar(&reject.Reason, "reason", "", "`TEXT` that the agent is told")
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		p, err := a.client.Reject(ctx, args[0], reject)
		if err != nil {
			return err
		}
		return a.report(p, "Rejected proposal %s.", p.ID)
	})
}
