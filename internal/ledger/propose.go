package ledger

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
)

// PointProposed is the failpoint just after a proposal is stored.
const PointProposed = "ledger.proposed"

// Proposing is what it takes to keep a request as a proposal.
type Proposing struct {
	// Approve makes it one even if its session is not staged. It then waits for Wait.
	Approve bool
	Wait    time.Duration
	// Message returns the write, or why it cannot be kept.
	Message func() (*Message, *api.Refusal)
	// Flagged has the provisional IDs in its body.
	Flagged []string
	// Waiting, if set, is called when the request has nothing to do but wait for a person.
	Waiting func()
}

// intent is equal for a request and its retries, even if they are packed differently.
func (q *query) intent() string {
	if q.takesGist() {
		return q.GistSum
	}
	return q.fingerprint
}

// divert turns a decision to send into one to propose, where that is due. A staged write
// is not held, since nothing is sent until a promotion decides again. The caller has the turn and mu.
func (e *Execution) divert(q *query, d decision) decision {
	if e.courier || d.verdict != verdictSend && d.verdict != verdictHold {
		return d
	}
	due := q.Proposing != nil && q.Proposing.Approve || len(e.view.postbag.open[q.intent()]) > 0
	if e.known.staged || due && d.verdict == verdictSend {
		return decision{verdict: verdictPropose}
	}
	return d
}

// propose returns the proposal that q joins or makes, with a ticket if that is staged.
// It fails with errAgain if the decision has to be made again. The caller has the turn.
func (e *Execution) propose(ctx context.Context, q *query) (*proposal, *ticket, error) {
	if q.Proposing == nil {
		return nil, nil, CannotStage("its effect cannot be read and kept, as with a guarded connection or a command under once")
	}
	p, err := e.join(ctx, q)
	if p == nil && err == nil {
		p, err = e.store(ctx, q)
	}
	if err != nil || !p.Staged || p.State == api.ProposalRejected {
		return p, nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return p, e.openTicket(ctx, p.stub(q), q.Gone), nil
}

// stub lets a ticket and a receipt stand for a proposal. Its family is the session.
func (p *proposal) stub(q *query) *record {
	return &record{summary: summary{ID: p.ID, FamilyID: p.At.Session}, Seq: p.At.Seq, Fingerprint: q.fingerprint, intent: p.Fingerprint}
}

// firstOpen returns nil if q matches no open proposal.
func (e *Execution) firstOpen(ctx context.Context, q *query) (*proposal, error) {
	e.mu.Lock()
	open := slices.Clone(e.view.postbag.open[q.intent()])
	e.mu.Unlock()
	if len(open) == 0 {
		return nil, nil
	}
	return e.l.proposalAt(ctx, e.known.desk.slot(open[0]))
}

// join returns nil if q matches no open proposal.
func (e *Execution) join(ctx context.Context, q *query) (*proposal, error) {
	p, err := e.firstOpen(ctx, q)
	if p == nil {
		return nil, err
	}
	state := p.state()
	rejected := state == api.ProposalRejected && time.Now().Before(p.ExpiresAt)
	// The action of an independent fork's copy cannot answer this guest, so the proposal must.
	elsewhere := state == api.ProposalSent && p.action != nil && e.view.marks.covering(p.action.ref()) == nil
	if state == api.ProposalPending || rejected || elsewhere {
		return p, nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if r := p.action; r != nil && state == api.ProposalSent && !e.view.marks.covering(r.ref()).Seen.has(r.Seq) && !q.metSent {
		q.metSent = true // the next decision will know of the action
		return nil, errAgain
	}
	e.view.closeProposal(p.Fingerprint, p.At.Seq)
	e.flushSoon()
	return nil, errAgain
}

func (e *Execution) store(ctx context.Context, q *query) (_ *proposal, err error) {
	d := e.known.desk
	if limit := e.l.cfg.MaxProposals; d.pending() >= limit {
		return nil, refuse(api.RefusedQuota, nil, "This request was not sent or kept, because this session has %d proposals pending, which is the limit: ask an operator to promote the session, or to approve or reject some.", limit)
	}
	if err := e.checkQuota(ctx); err != nil {
		return nil, err
	}
	if q.draft == nil {
		if q.draft, err = e.l.newDraft(ctx, q, d.Family); err != nil {
			return nil, err
		}
	}
	p := q.draft.proposal
	p.Staged, p.DrillID = e.known.staged, e.session.DrillID()
	if !p.Staged {
		// Whoever approves it goes by the stored marks, and must not take it for a repeat of a missed action.
		if err := e.flush(ctx); err != nil {
			return nil, err
		}
		if e.known.staged || q.Permit != nil && q.Permit.PolicyID != e.known.policyID {
			return nil, errAgain
		}
	}
	when := append(append(e.asLastRead(), d.sameOutbox()), q.permitHolds()...)
	first, ops := d.pending() == 0, d.add(&p)
	cost := usageOf(ops...)
	ops = append(ops, q.draft.write, put(d.key(), d.outbox))
	if first {
		ops = append(ops, d.await(&p))
	}
	if first || !p.Staged {
		ops = append(ops, p.event(asGuest(ctx, d.Session), "created", 1))
	}
	if ctx.Err() != nil || q.Gone != nil && q.Gone() {
		return nil, context.Canceled
	}
	resp, err := e.l.txn(context.WithoutCancel(ctx), when, ops)
	if err != nil && q.unconfirmed {
		return nil, err
	}
	if err != nil {
		// If it was committed after all, the next try joins it.
		q.unconfirmed = true
		return nil, errAgain
	}
	if !resp.Succeeded {
		return nil, errAgain
	}
	p.revision, d.outboxRevision = resp.Header.Revision, resp.Header.Revision
	defer q.dropDraft()
	e.known.desk = d
	e.charge(cost)
	e.charge(bodyUsage(q.draft.size))
	metrics.Proposals.WithLabelValues(strconv.FormatBool(p.Staged)).Inc()
	failpoint.Hit(ctx, PointProposed)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.view.postbag.reopen(p.Fingerprint, p.At.Seq)
	e.view.postbag.read = p.At.Seq
	return &p, nil
}

// mayResend reports whether q may send r again. The first send may never have arrived, so
// a write that needs approval repeats only an action that had it. The caller has the turn.
func (e *Execution) mayResend(ctx context.Context, q *query, r *record) bool {
	switch {
	case e.courier:
		return true
	case e.known.staged:
		return false
	case q.Proposing == nil || !q.Proposing.Approve:
		return true
	}
	p, err := e.firstOpen(ctx, q)
	return err == nil && p != nil && p.action != nil && p.action.ID == r.ID
}
