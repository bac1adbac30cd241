package ledger

import (
	"context"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// ruledAtOnce keeps a commit, with two operations for each proposal, under etcd's limit.
const ruledAtOnce = 40

// carried is what a checkpoint has of its session's proposals. The proposals
// themselves stay in that session's outbox for as long as its family lasts.
type carried struct {
	Session  string `json:"session"`
	Staged   bool   `json:"staged,omitempty"`
	Timeline seqSet `json:"timeline,omitempty"`
	Answered seqSet `json:"answered,omitempty"`
	// Rulings is how many decisions there had been.
	Rulings uint64 `json:"rulings,omitempty"`
}

// carrying returns the marks as a checkpoint has them.
func (m marks) carrying(d *desk, answered seqSet, staged bool) marks {
	if !staged && len(d.Timeline) == 0 {
		return m
	}
	own := *m[0]
	own.Outbox = &carried{Session: d.Session, Staged: staged, Timeline: d.Timeline, Answered: answered, Rulings: d.Count}
	return append(marks{&own}, m[1:]...)
}

// carried returns nil if the marks carry nothing.
func (m marks) carried() *carried {
	if len(m) == 0 {
		return nil
	}
	return m[0].Outbox
}

// source returns where the proposals are that the marks carry, if any.
func (m marks) source() outbox {
	c := m.carried()
	if c == nil || len(c.Timeline) == 0 {
		return outbox{}
	}
	return outbox{Family: m[0].Family, Session: c.Session, Timeline: c.Timeline, Last: c.Timeline[len(c.Timeline)-1].to - 1}
}

// WasStaged reports whether a checkpoint's session was staged at the time. Marks that
// cannot be read count as staged, though no session can start from them.
func WasStaged(raw catalog.Marks) bool {
	m, err := decodeMarks(raw)
	return err != nil || m.carried() != nil && m.carried().Staged
}

// asCarried turns a proposal back into what it was at the checkpoint, but for its action.
func (c *carried) asCarried(p *proposal) {
	if p.Number > c.Rulings || p.State == api.ProposalWithdrawn {
		p.State, p.ruling = api.ProposalPending, ruling{}
	}
}

// A carrier fits a session's proposals to the checkpoint that it starts from. Its
// commits can be repeated, and fail with errAgain if the desk has changed.
type carrier struct {
	l    *Ledger
	desk *desk
	when []clientv3.Cmp
	ops  []clientv3.Op
	// oldest is the first pending proposal that it has taken.
	oldest *proposal
}

// carry gives the session a copy of each proposal in source that it lacks, revives those
// that it had withdrawn, and withdraws the rest. It fills in begun, and leaves the
// desk's last changes for the caller to commit with that.
func (c *carrier) carry(ctx context.Context, source marks, begun *sessionMarks) error {
	own := map[string]*proposal{}
	for p, err := range c.l.proposalsOf(ctx, c.desk.outbox, 1, nil) {
		if err != nil {
			return err
		}
		own[p.OriginalID] = p
	}
	var timeline seqSet
	from, had := source.source(), source.carried()
	for theirs, err := range c.l.proposalsOf(ctx, from, 1, from.Timeline.has) {
		if err != nil {
			return err
		}
		answered := had.Answered.has(theirs.At.Seq)
		if r := theirs.action; answered && theirs.Staged && r != nil && r.State == api.ActionDone && begun.Marks.covering(r.ref()) != nil {
			begun.Marks.covering(r.ref()).Seen.add(r.Seq)
		}
		had.asCarried(theirs)
		p := own[theirs.OriginalID]
		delete(own, theirs.OriginalID)
		if p == nil && answered && theirs.State != api.ProposalPending {
			continue // nothing is left to send, or to tell the guest
		}
		p = c.take(ctx, p, theirs)
		timeline.add(p.At.Seq)
		if answered {
			begun.Answered.add(p.At.Seq)
		}
		if err := c.commit(ctx, ruledAtOnce); err != nil {
			return err
		}
	}
	if err := c.withdraw(ctx, own); err != nil {
		return err
	}
	c.desk.Timeline = timeline
	return nil
}

// take returns the session's copy of theirs. own is nil if it has none yet.
func (c *carrier) take(ctx context.Context, own, theirs *proposal) *proposal {
	if own == nil {
		own = &proposal{ID: newProposalID(time.Now()), State: theirs.State, proposed: theirs.proposed, ruling: theirs.ruling}
		own.Number = 0
		if own.State != api.ProposalPending {
			c.desk.Closed++
		}
		c.ops = append(c.ops, c.desk.add(own)...)
	} else if own.State == api.ProposalWithdrawn {
		c.ops = append(c.ops, c.desk.rule(ctx, own, api.ProposalPending, ""))
	}
	if c.oldest == nil && own.State == api.ProposalPending {
		c.oldest = own
	}
	return own
}

func (c *carrier) withdraw(ctx context.Context, left map[string]*proposal) error {
	var withdrawn []*proposal
	for _, p := range api.Sorted(left) {
		if p.State == api.ProposalPending {
			withdrawn, c.ops = append(withdrawn, p), append(c.ops, c.desk.rule(ctx, p, api.ProposalWithdrawn, "its session was rolled back"))
		}
		if err := c.commit(ctx, ruledAtOnce); err != nil {
			return err
		}
	}
	if len(withdrawn) > 0 {
		c.ops = append(c.ops, withdrawn[0].event(ctx, "withdrawn", len(withdrawn)))
	}
	return nil
}

// commit does nothing until there are least operations.
func (c *carrier) commit(ctx context.Context, least int) error {
	if len(c.ops) < least {
		return nil
	}
	d := c.desk
	c.ops = append(c.ops, d.awaitCarried(c.oldest)...)
	err := c.l.commitRulings(ctx, d, append(slices.Clip(c.when), d.sameOutbox()), append(c.ops, put(d.key(), d.outbox))...)
	c.ops, d.outboxRevision = nil, d.rulingsRevision
	return err
}

// beginOutbox commits ops, which begin a session, together with its marks and proposals.
// A guest that starts from no checkpoint keeps its proposals, since its disk may show
// them as made, but has had an answer to none.
func (l *Ledger) beginOutbox(ctx context.Context, d desk, source marks, begun sessionMarks, when []clientv3.Cmp, ops []clientv3.Op) error {
	c := carrier{l: l, desk: &d, when: when}
	if len(source) > 0 {
		if err := c.carry(ctx, source, &begun); err != nil {
			return err
		}
	}
	d.Granted = nil
	c.ops = slices.Concat(c.ops, ops, []clientv3.Op{put(marksKey(d.Session), begun)})
	return c.commit(ctx, 0)
}

// Arrive gives a session that has yet to start from its checkpoint that checkpoint's
// proposals, so that they can be listed and decided. It starts nothing.
func (l *Ledger) Arrive(ctx context.Context, s *catalog.Session) error {
	if !s.Rewind || !s.Alive() {
		return nil
	}
	return l.Begin(ctx, s, s.Marks)
}
