package ledger

import (
	"context"
	"errors"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// answerFrom answers a request from an earlier action.
func (e *Execution) answerFrom(ctx context.Context, q *query, t *ticket, r *record, connect Connect, patience time.Time) (*Answer, error) {
	r, err := e.await(ctx, r, patience)
	if err != nil {
		return nil, err
	}
	if r.State == api.ActionVoid {
		return nil, errAgain
	}
	if err := e.bindAlias(ctx, q, r); err != nil {
		return nil, e.unreachable(ctx, err)
	}
	switch {
	case r.State == api.ActionInDoubt:
		if resent := e.resend(ctx, q, t, r, connect); resent != nil {
			return resent, nil
		}
		return t.refuse(r, inDoubt(r, nil)), nil
	case r.Failed && !r.Answered:
		return t.respond(r, &api.Response{Status: r.Status}, true), nil
	case !r.Answered:
		return t.refuse(r, alreadyHappened(r)), nil
	}
	recorded, err := e.l.getAnswer(ctx, q, r)
	if err != nil {
		e.l.cfg.Log.Warn("ledger: could not read a recorded answer", "action", r.ID, "error", err)
		return nil, answerUnread(r)
	}
	return t.respond(r, recorded, true), nil
}

// await returns the action once it is no longer being sent. It polls, since the
// sender may be on any host, and a watch would be silent while etcd is down.
func (e *Execution) await(ctx context.Context, r *record, patience time.Time) (*record, error) {
	for pause := 2 * time.Millisecond; r.underway(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(patience) {
			return nil, inProgress(r)
		}
		if !sleep(ctx, pause) {
			return nil, ctx.Err()
		}
		var err error
		if r, err = e.l.reread(ctx, r.ref(), r.Project, r.ID); err != nil {
			return nil, e.unreachable(ctx, err)
		}
		e.learn(r)
	}
	return r, nil
}

// bindAlias makes a replayed request's idempotency key name the action, as it
// would if the request had been sent. Without that, a repeat under the same key
// would count as deliberate once the replay was seen.
func (e *Execution) bindAlias(ctx context.Context, q *query, r *record) error {
	if q.aliasSum == "" || q.facts.byAlias != nil && q.facts.byAlias.binds() {
		return nil
	}
	err := e.checkQuota(ctx)
	if over, ok := errors.AsType[*api.Refusal](err); ok {
		return refuse(over.Code, []*record{r}, "%s It repeats %s, which was sent.", over.Message, r.label())
	}
	if err != nil {
		return err
	}
	p := q.aliasPointer
	bind := put(p.key, r.ref())
	e.charge(usageOf(bind))
	// The comparison also fails if the archiver has only moved the alias, or a neighbour.
	for p.to == q.aliasPointer.to {
		resp, err := e.l.txn(ctx, p.unchanged(), []clientv3.Op{bind})
		if err != nil || resp.Succeeded {
			return err
		}
		if p, err = e.l.readPointer(ctx, p.key); err != nil {
			return err
		}
	}
	return nil
}
