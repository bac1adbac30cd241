package ledger

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// Reject turns a proposal down, in the name of ctx's actor. Repeating that changes nothing.
func (l *Ledger) Reject(ctx context.Context, project, id string, req api.ProposalReject) (rejected api.Proposal, _ error) {
	if err := req.Validate(); err != nil {
		return rejected, err
	}
	err := repeat(func() error {
		p, err := l.findProposal(ctx, project, id)
		if err != nil {
			return err
		}
		switch state := p.state(); {
		case state == api.ProposalRejected:
		case p.underway():
			return api.Errorf(api.CodeWrongState, "%s may have been sent, as action %s, which is %s: wait for that or resolve it first", p.label(), p.action.ID, p.action.State)
		case state != api.ProposalPending && state != api.ProposalExpired:
			return api.Errorf(api.CodeWrongState, "%s has been %s, so it cannot be rejected", p.label(), state)
		default:
			d, err := l.readDesk(ctx, desk{outbox: outbox{Project: project, Family: p.At.Family, Session: p.At.Session}})
			if err != nil {
				return err
			}
			if err := l.commitRulings(ctx, &d, p.unchanged(), d.rule(ctx, p, api.ProposalRejected, clip(req.Reason, len(req.Reason))), p.event(ctx, "rejected", 1)); err != nil {
				return err
			}
		}
		rejected = p.public()
		return nil
	})
	return rejected, err
}

// ruleAll puts the pending proposals that chosen accepts in a state, and counts them. It
// notes those that have been sent meanwhile, and passes over any that may have been.
func (l *Ledger) ruleAll(ctx context.Context, d desk, state api.ProposalState, reason string, chosen func(*proposal) bool) (total int, _ error) {
	for first, more := uint64(1), true; more; first += ruledAtOnce {
		if err := repeat(func() (err error) {
			d, err = l.readDesk(ctx, d)
			more = first+ruledAtOnce <= d.Last && d.pending() > 0
			if err != nil || d.pending() == 0 {
				return err
			}
			count, err := l.ruleSome(ctx, &d, d.slots(first, ruledAtOnce, nil), state, reason, chosen)
			total += count
			return err
		}); err != nil {
			return total, err
		}
	}
	return total, nil
}

func (l *Ledger) ruleSome(ctx context.Context, d *desk, slots []slot, state api.ProposalState, reason string, chosen func(*proposal) bool) (int, error) {
	page, err := l.proposalsAt(ctx, slots...)
	if err != nil {
		return 0, err
	}
	kvs, err := l.read(ctx, marksKey(d.Session))
	if err != nil {
		return 0, err
	}
	var known sessionMarks
	if err := decode(kvs[0], &known); err != nil {
		return 0, err
	}
	var (
		when  []clientv3.Cmp
		ops   []clientv3.Op
		ruled []*proposal
	)
	for _, p := range page {
		switch {
		case p.State != api.ProposalPending || p.underway():
		case p.wasSent():
			d.grant(p, p.action, known.Answered)
			ops = append(ops, d.rule(ctx, p, api.ProposalSent, ""))
		case chosen == nil || chosen(p):
			when, ops, ruled = append(when, p.unchanged()...), append(ops, d.rule(ctx, p, state, reason)), append(ruled, p)
		}
	}
	if len(ops) == 0 {
		return 0, nil
	}
	if len(ruled) > 0 {
		ops = append(ops, ruled[0].event(ctx, string(state), len(ruled)))
	}
	if err := l.commitRulings(ctx, d, when, ops...); err != nil {
		return 0, err
	}
	return len(ruled), nil
}

// ExpireProposals records the expiry of those that are overdue, which frees their places.
// None can be approved once it is overdue, whether or not this has run.
func (l *Ledger) ExpireProposals(ctx context.Context) error {
	ctx = catalog.WithReason(ctx, "expiry")
	for d, err := range l.desks(ctx) {
		if err == nil && d.pending() > 0 {
			_, err = l.ruleAll(ctx, d, api.ProposalExpired, "", func(p *proposal) bool { return p.state() == api.ProposalExpired })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// closeDesk is for a session that has ended.
func (l *Ledger) closeDesk(ctx context.Context, s *catalog.Session) error {
	if _, err := l.ruleAll(ctx, deskOf(s), api.ProposalWithdrawn, "its session has ended", nil); err != nil || !s.Staged() {
		return err
	}
	return l.AbandonPromotion(ctx, s)
}

// CheckNothingStaged fails if a session has proposals that its direct writes would
// overtake. What it returns holds until the session stages another.
func (l *Ledger) CheckNothingStaged(ctx context.Context, s *catalog.Session) (catalog.Conditions, error) {
	if err := l.Arrive(ctx, s); err != nil {
		return nil, err
	}
	d, err := l.readDesk(ctx, deskOf(s))
	if err != nil {
		return nil, err
	}
	for p, err := range l.proposalsOf(ctx, d.outbox, 1, d.Timeline.has) {
		if err != nil {
			return nil, err
		}
		if p.Staged && p.state() == api.ProposalPending {
			return nil, api.Errorf(api.CodeWrongState, "session %q has staged writes that are pending, from %s on: send them with `cairn promote %[1]s`, or reject them first", s.Name, p.ID)
		}
	}
	return catalog.Conditions{d.sameOutbox()}, nil
}
