package ledger

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
)

// settle records that r stands for p. announce is for when no claim has made the announcement.
func (c *courier) settle(ctx context.Context, p *proposal, r *record, announce ...clientv3.Op) error {
	err := c.withRulings(ctx, p, r, func(d *desk) (when []clientv3.Cmp, ops []clientv3.Op) {
		sent := *p
		when, ops = []clientv3.Cmp{unchanged(p.At.key(), p.revision)}, []clientv3.Op{d.rule(ctx, &sent, api.ProposalSent, "")}
		if r != nil {
			// An earlier action may have answered it, with no claim.
			unclaimed := []clientv3.Cmp{unchanged(p.sentKey(), p.sentRevision)}
			ops = append(ops, clientv3.OpTxn(unclaimed, append([]clientv3.Op{put(p.sentKey(), r.ref())}, announce...), nil))
		}
		p.ruling = sent.ruling
		return when, ops
	})
	if err != nil {
		return err
	}
	p.State, p.action = api.ProposalSent, r
	failpoint.Hit(ctx, PointSettled)
	return nil
}

func (c *courier) grant(ctx context.Context, p *proposal, r *record) error {
	return repeat(func() error {
		return c.withRulings(ctx, p, r, func(*desk) ([]clientv3.Cmp, []clientv3.Op) { return nil, nil })
	})
}

// grant has the session see r, which may be nil, if it had p's provisional answer.
func (d *desk) grant(p *proposal, r *record, answered seqSet) {
	if r != nil && p.Staged && r.FamilyID == d.Family && answered.has(p.At.Seq) && d.Timeline.has(p.At.Seq) {
		d.Granted.add(r.Seq)
	}
}

// withRulings commits a change, and grants r.
func (c *courier) withRulings(ctx context.Context, p *proposal, r *record, change func(*desk) ([]clientv3.Cmp, []clientv3.Op)) error {
	m, d, err := c.l.loadMarksAndDesk(ctx, c.s)
	if err != nil {
		return err
	}
	d.grant(p, r, m.value.Answered)
	when, ops := change(&d)
	return c.l.commitRulings(ctx, &d, when, ops...)
}
