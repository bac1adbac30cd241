package ledger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
)

// The failpoints of an approval, besides those of the send path.
const (
	// PointDelivered is reached when a proposal's action has finished, and PointSettled once the proposal says so.
	PointDelivered = "proposal.delivered"
	PointSettled   = "proposal.settled"
)

// Planner applies a session's policy to a stored write. With outdated set it must read the
// policy again. hangUp closes whatever connect has opened.
type Planner func(ctx context.Context, s *catalog.Session, m *Message, outdated bool) (req Request, connect Connect, hangUp func(), err error)

// A courier sends one session's proposals, one at a time, in its guest's place and on any host.
type courier struct {
	l    *Ledger
	plan Planner
	s    *catalog.Session
	e    *Execution
	// outdated is true until the policy has been read for s.
	outdated bool
	// begun is that of the session's marks. If it changes, the session has been rolled back.
	begun string
	// promoting is the revision of the promotion that the courier works for, or 0.
	promoting int64
	// beside is that of a promotion that an approval has found to be no obstacle.
	beside int64
	// asked is the revision at which the request first came, or 0. Its retries must not send again what was turned down since.
	asked int64
}

func (l *Ledger) newCourier(ctx context.Context, project, ref string, plan Planner) (*courier, error) {
	c := &courier{l: l, plan: plan, s: &catalog.Session{Meta: catalog.Meta{Project: project, ID: ref}}}
	return c, c.attach(ctx)
}

func (c *courier) close() {
	if c.e != nil {
		c.e.Close()
	}
}

// attach reads the session again, which may have paused, woken or moved.
func (c *courier) attach(ctx context.Context) error {
	s, err := c.l.cfg.Catalog.Sessions.Get(ctx, c.s.Project, c.s.ID)
	if err != nil {
		return err
	}
	if !s.Alive() || !s.DeletedAt.IsZero() {
		return api.Errorf(api.CodeWrongState, "session %q has ended, so its proposals cannot be sent: fork its last checkpoint, which carries them", s.Name)
	}
	if err := c.l.Arrive(ctx, s); err != nil {
		return err
	}
	m, err := c.l.loadMarks(ctx, s)
	if err != nil {
		return err
	}
	// What follows the epoch stands for the checkpoint. A session that first starts begins again from the same one.
	_, begun, _ := strings.Cut(m.value.Begun, "/")
	if c.begun != "" && c.begun != begun {
		return api.Errorf(api.CodeWrongState, "session %q was rolled back or recovered meanwhile: look at its proposals, and try again", s.Name)
	}
	if c.e == nil || s.Epoch != c.s.Epoch {
		c.close()
		c.e = c.l.Attach(s)
		c.e.courier = true
	}
	c.s, c.begun, c.outdated = s, begun, true
	return nil
}

// deliver sends a proposal unless that has been done, and returns it once it is no longer pending.
func (c *courier) deliver(ctx context.Context, p *proposal) (_ *proposal, err error) {
	for patience := time.Now().Add(c.l.cfg.Timing.Patience); ; {
		switch state := p.state(); {
		case state == api.ProposalSent && p.State == api.ProposalPending:
			failpoint.Hit(ctx, PointDelivered)
			err = c.settle(ctx, p, p.action)
		case state != api.ProposalPending:
			return p, nil
		case p.underway() && p.action.underway():
			_, err = c.e.await(ctx, p.action, patience)
			err = cmp.Or(err, errAgain)
		case p.underway():
			err = inDoubt(p.action, nil)
		case c.asked > 0 && p.sentRevision > c.asked && p.action != nil && (p.action.Failed || p.action.Status != 0):
			err = turnedDown(p, p.action.Status, p.action.ID)
		default:
			err = c.send(ctx, p)
		}
		if refusal, ok := errors.AsType[*api.Refusal](err); errors.Is(err, ErrOutdated) || ok && refusal.Code == api.RefusedStale {
			err = cmp.Or(c.attach(ctx), c.checkPromotion(ctx), errAgain)
		}
		if err == nil {
			return p, nil
		}
		if !errors.Is(err, errAgain) {
			return nil, c.explain(p, err)
		}
		if p, err = c.l.proposalAt(ctx, p.At); err != nil {
			return nil, err
		}
	}
}

func (c *courier) send(ctx context.Context, p *proposal) error {
	// A fork of a drill's checkpoint carries its proposals, but has no stand-in.
	if p.DrillID != "" && p.DrillID != c.s.DrillID() {
		return api.Errorf(api.CodeWrongState, "%s was made in drill %s, so it is never really sent: reject it", p.label(), p.DrillID)
	}
	m, err := c.l.message(ctx, p)
	if err != nil {
		return err
	}
	req, connect, hangUp, err := c.plan(ctx, c.s, m, c.outdated)
	if refusal, ok := errors.AsType[*api.Refusal](err); ok && !c.outdated && refusal.Code == api.RefusedDenied {
		return ErrOutdated // it may have been allowed a moment ago
	}
	if err != nil {
		return err
	}
	defer hangUp()
	permit := Permit{PolicyID: req.Permit.PolicyID, Revisions: maps.Clone(req.Permit.Revisions)}
	permit.Revisions[p.At.key()], permit.Revisions[p.sentKey()], permit.Revisions[promotionKey(c.s)] = p.revision, p.sentRevision, cmp.Or(c.promoting, c.beside)
	req.Permit, req.delivers, c.outdated = &permit, p, false
	if c.promoting == 0 {
		req.announce = []clientv3.Op{p.event(ctx, "approved", 1)}
	}
	answer, err := c.e.Do(ctx, req, connect)
	if err != nil {
		return err
	}
	defer answer.ticket.lose()
	r := answer.record
	if p.Staged && r.State == api.ActionDone {
		// The next proposal is a deliberate write, even if it is the same.
		c.e.mu.Lock()
		c.e.view.mark(r, func(f *familyMarks) { f.Seen.add(r.Seq) })
		c.e.mu.Unlock()
	}
	if r.State == api.ActionDone && (!r.Failed || !p.Staged) {
		failpoint.Hit(ctx, PointDelivered)
		return c.settle(context.WithoutCancel(ctx), p, r, req.announce...)
	}
	if answer.Refusal != nil {
		return answer.Refusal
	}
	if r.State == api.ActionDone {
		// A guest that was told that the write had worked must not have this replayed to it.
		if err := c.grant(ctx, p, r); err != nil {
			return err
		}
	}
	return turnedDown(p, answer.Response.Status, r.ID)
}

func turnedDown(p *proposal, status int, actionID string) error {
	return api.Errorf(api.CodeWrongState, "%s was turned down by the service with status %d (action %s), and is still pending: mend the cause and try again, or reject it", p.label(), status, actionID)
}
