package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// explain words for an operator what a guest would have been told.
func (c *courier) explain(p *proposal, err error) error {
	refusal, ok := errors.AsType[*api.Refusal](err)
	if !ok {
		return err
	}
	stopped := func(format string, args ...any) error {
		return api.Errorf(api.CodeWrongState, "%s %s", p.label(), fmt.Sprintf(format, args...))
	}
	switch id := refusal.ActionID(); refusal.Code {
	case api.RefusedHeld:
		return stopped("was not sent, because session %q has missed action %s on the same service: look at that with `cairn ledger show %[2]s`, and then either run `cairn ledger waive %[2]s --session %[1]s` and try again, or reject the proposal", c.s.Name, id)
	case api.RefusedInDoubt:
		return stopped("is in doubt, as action %s: ask the service, run `cairn ledger resolve %[1]s`, and try again", id)
	case api.RefusedInProgress, api.RefusedNotRecorded:
		return stopped("is being sent, and its result is not known yet: try again in a moment")
	}
	return stopped("was not sent, and is still pending: mend the cause and try again, or reject it. The gateway says (%s): %s", refusal.Code, refusal.Message)
}

// Approve sends a proposal under today's policy, in the name of ctx's actor. It can be repeated.
// A repeat with the same key, unless that is empty, does not send again what the service has turned down.
func (l *Ledger) Approve(ctx context.Context, project, id, key string, plan Planner) (api.Proposal, error) {
	p, err := l.findProposal(ctx, project, id)
	if err != nil {
		return api.Proposal{}, err
	}
	if p.State == api.ProposalPending {
		c, err := l.newCourier(ctx, project, p.At.Session, plan)
		defer c.close()
		if err != nil {
			return api.Proposal{}, err
		}
		c.asked, err = l.cfg.Catalog.FirstAsked(ctx, c.s, "approval of "+p.ID, key)
		if err != nil {
			return api.Proposal{}, err
		}
		if p, err = c.deliver(ctx, p); err != nil {
			return api.Proposal{}, err
		}
	}
	if state := p.state(); state != api.ProposalSent {
		return api.Proposal{}, api.Errorf(api.CodeWrongState, "%s is %s, and only a pending one can be approved", p.label(), state)
	}
	return p.public(), nil
}
