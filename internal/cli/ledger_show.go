package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// maxShownBodyBytes keeps a long answer from flooding the terminal.
const maxShownBodyBytes = 64 << 10

func (a *app) ledgerShow() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show an action, with its request and its answer",
		Long: `Show an action. If you may write in the project, also show what the ledger kept of
its request and of its answer. Credentials with common names are removed from a request.

With --json, each body has all that was kept, in base64.`,
		Example: "  cairn ledger show ID\n  cairn ledger show ID --json | jq -r .request.body | base64 -d",
	}
	return a.command(cmd, 1, 1, func(ctx context.Context, args []string) error {
		action, err := a.client.Action(ctx, args[0])
		if err != nil {
			return err
		}
		content, err := a.client.ActionContent(ctx, action.ID)
		switch {
		case api.HasCode(err, api.CodeForbidden):
			fmt.Fprintln(a.err, "Its request and answer are shown only to those who may write in the project.")
			return a.show(action)
		case api.HasCode(err, api.CodeNoRoute): // an earlier hostd keeps no requests
			return a.show(action)
		case err != nil:
			return errors.Join(a.show(action), fmt.Errorf("the request and answer of action %s: %w", action.ID, err))
		}
		return a.showAction(action, content)
	})
}

func (a *app) showAction(action *api.Action, content *api.ActionContent) error {
	if a.json {
		return a.printJSON(struct {
			*api.Action
			*api.ActionContent
		}{action, content})
	}
	if err := a.show(action); err != nil {
		return err
	}
	var text strings.Builder
	writeRequest(&text, action, content.Request)
	writeAnswer(&text, content.Response)
	_, err := fmt.Fprint(a.out, text.String())
	return err
}

func writeRequest(to *strings.Builder, action *api.Action, req *api.RecordedRequest) {
	switch {
	case req == nil:
		to.WriteString("\nNo request was kept.\n")
		return
	case req.Partial:
		fmt.Fprintf(to, "\nRequest, kept in part (its body had %s):\n", count(int(req.BodyBytes), "byte"))
	default:
		to.WriteString("\nRequest:\n")
	}
	first := action.Method + " " + action.Origin + action.Path
	if req.Query != "" {
		first += "?" + req.Query
	}
	writeMessage(to, first, req.Header, req.Body)
}

func writeAnswer(to *strings.Builder, answer *api.Response) {
	if answer == nil {
		to.WriteString("\nNo answer was kept.\n")
		return
	}
	to.WriteString("\nAnswer:\n")
	writeMessage(to, fmt.Sprint(answer.Status), answer.Header, answer.Body)
}

// writeMessage indents every line, so that none of a guest's can pass for one of cairn's own.
func writeMessage(to *strings.Builder, first string, header map[string][]string, body []byte) {
	quote := func(line string) { to.WriteString("  " + printable(line) + "\n") }
	quote(first)
	for name, values := range api.Sorted(header) {
		for _, value := range values {
			quote(name + ": " + value)
		}
	}
	// What follows a NUL is not text.
	shown, _, _ := bytes.Cut(body[:min(len(body), maxShownBodyBytes)], []byte{0})
	if len(shown) > 0 {
		to.WriteString("\n")
	}
	for line := range strings.Lines(string(shown)) {
		quote(plainLine(line))
	}
	if left := len(body) - len(shown); left > 0 {
		fmt.Fprintf(to, "Use --json to see the body's last %s.\n", count(left, "byte"))
	}
}
