package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
)

// The failpoints of a promotion, besides those of each approval.
const (
	PointPromotionBegun    = "promotion.begun"
	PointPromotionRejected = "promotion.rejected"
	PointPromotionFinished = "promotion.finished"
)

// Promote sends a staged session's proposals in order, rejects its siblings', and lets it
// write directly. It stops at the first that does not succeed, and can always be run again.
func (l *Ledger) Promote(ctx context.Context, project string, req api.PromotionCreate, plan Planner) (done api.Promotion, err error) {
	if err := req.Validate(); err != nil {
		return done, err
	}
	c, err := l.newCourier(ctx, project, req.SessionID, plan)
	defer c.close()
	if err != nil {
		return done, err
	}
	done = api.Promotion{SessionID: c.s.ID, Promoted: c.s.Promoted, Proposals: []api.Proposal{}}
	if done.Promoted {
		return done, nil
	}
	if !c.s.Staged() {
		return done, api.Errorf(api.CodeWrongState, "session %q writes directly, so there is nothing to promote", c.s.Name)
	}
	allowed := termsOf(req)
	waiting, begun, obstacle, err := c.survey(ctx, allowed)
	if err != nil {
		return done, err
	}
	if req.DryRun {
		done.Proposals, done.Begun = waiting, begun
		if obstacle != nil {
			done.Obstacle = obstacle.Error()
		}
		return done, nil
	}
	if obstacle != nil {
		return done, obstacle
	}
	c.asked, err = l.cfg.Catalog.FirstAsked(ctx, c.s, "promotion", req.Key)
	if err != nil {
		return done, err
	}
	if err := repeat(func() error { return c.beginPromotion(ctx) }); err != nil {
		return done, err
	}
	failpoint.Hit(ctx, PointPromotionBegun)
	err = c.promote(ctx, allowed, &done)
	if c.s.Promoted { // by another call
		done.Promoted = true
		return done, nil
	}
	if err != nil {
		metrics.Promotions.WithLabelValues("stopped").Inc()
		return done, fmt.Errorf("the promotion of session %q stopped, having sent %d: %w", c.s.Name, len(done.Proposals), err)
	}
	metrics.Promotions.WithLabelValues("finished").Inc()
	failpoint.Hit(ctx, PointPromotionFinished)
	return done, nil
}

// survey returns what a promotion would send, whether it has begun, and the first reason that it may not.
func (c *courier) survey(ctx context.Context, allowed promotionTerms) (waiting []api.Proposal, begun bool, obstacle, _ error) {
	d, holder, err := c.contest(ctx)
	if api.HasCode(err, api.CodeWrongState) {
		obstacle, err = err, nil
	}
	if err != nil {
		return nil, false, nil, err
	}
	waiting = []api.Proposal{}
	for p, err := range c.l.proposalsOf(ctx, d.outbox, 1, d.Timeline.has) {
		if err != nil {
			return nil, false, nil, err
		}
		if p.state() == api.ProposalPending {
			waiting = append(waiting, p.public())
		}
		obstacle = cmp.Or(obstacle, allowed.check(p))
	}
	return waiting, holder.value == c.s.ID, obstacle, nil
}

// promote goes on until it has caught up with the guest, which may be staging more.
func (c *courier) promote(ctx context.Context, allowed promotionTerms, done *api.Promotion) error {
	for next, rejected := uint64(1), false; ; {
		d, err := c.l.readDesk(ctx, deskOf(c.s))
		if err != nil {
			return err
		}
		for p, err := range c.l.proposalsOf(ctx, d.outbox, next, d.Timeline.has) {
			if err == nil {
				err = c.promoteOne(ctx, p, allowed, done)
			}
			if err != nil {
				return err
			}
		}
		next = d.Last + 1
		if !rejected {
			if err := c.rejectSiblings(ctx, done); err != nil {
				return err
			}
			rejected = true
			failpoint.Hit(ctx, PointPromotionRejected)
		}
		// A write that is staged first fails this, and one that comes second is decided again, and sent.
		when := []clientv3.Cmp{d.sameOutbox(), unchanged(promotionKey(c.s), c.promoting)}
		err = c.l.cfg.Catalog.Promote(ctx, c.s, when, []clientv3.Op{clientv3.OpDelete(promotionKey(c.s)), promotionEvent(ctx, c.s, "finished")})
		if errors.Is(err, catalog.ErrCondition) {
			err = c.attach(ctx)
			if err == nil && !c.s.Promoted {
				err = cmp.Or(c.checkPromotion(ctx), errAgain)
			}
		}
		if !errors.Is(err, errAgain) {
			done.Promoted = err == nil
			return err
		}
	}
}

func (c *courier) promoteOne(ctx context.Context, p *proposal, allowed promotionTerms, done *api.Promotion) error {
	if err := allowed.check(p); err != nil || p.State != api.ProposalPending {
		return err
	}
	p, err := c.deliver(ctx, p)
	if err != nil {
		return err
	}
	if p.state() == api.ProposalSent {
		done.Proposals = append(done.Proposals, p.public())
	}
	return allowed.check(p)
}

// rejectSiblings is for the other staged forks of the session's checkpoint.
func (c *courier) rejectSiblings(ctx context.Context, done *api.Promotion) error {
	if c.s.CheckpointID == "" {
		return nil
	}
	unreadable := func(id string, err error) {
		c.l.cfg.Log.Warn("ledger: a promotion passed over a session that cannot be read", "session", id, "error", err)
	}
	for s, err := range c.l.cfg.Catalog.Sessions.Select(ctx, catalog.Query{Project: c.s.Project, TemplateID: c.s.TemplateID}, unreadable) {
		if err == nil && s.ID != c.s.ID && s.CheckpointID == c.s.CheckpointID && s.Staged() && s.Alive() {
			err = c.rejectSibling(ctx, s, done)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *courier) rejectSibling(ctx context.Context, s *catalog.Session, done *api.Promotion) error {
	if err := repeat(func() error {
		d, err := c.l.readDesk(ctx, deskOf(s))
		if err != nil {
			return err
		}
		if err := c.checkPromotion(ctx); err != nil {
			return err
		}
		d.LostTo = c.s.ID
		return c.l.commitRulings(ctx, &d, []clientv3.Cmp{unchanged(promotionKey(c.s), c.promoting)})
	}); err != nil {
		return err
	}
	// One that has yet to start has only copies of what has just been sent.
	count, err := c.l.ruleAll(ctx, deskOf(s), api.ProposalRejected, fmt.Sprintf("session %q was promoted", c.s.Name), nil)
	done.Rejected += count
	return err
}
