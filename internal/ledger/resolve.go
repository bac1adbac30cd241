package ledger

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// Resolve ends a doubt on an operator's word. Saying the same again changes
// nothing, except that it may supply a response that was left out. Saying
// something else needs req.Correct, and may return a new action: see reinstate.
func (l *Ledger) Resolve(ctx context.Context, project, id, by string, req api.ActionResolve) (api.Action, error) {
	if err := req.Validate(); err != nil {
		return api.Action{}, err
	}
	for {
		r, err := l.lookUp(ctx, project, id)
		for err == nil && r.State == api.ActionVoid && r.CorrectedBy != "" {
			r, err = l.find(ctx, project, r.CorrectedBy)
		}
		if err == nil {
			r, err = l.resolve(ctx, r, by, req)
		}
		if !errors.Is(err, errAgain) {
			return l.describeOne(ctx, r, err)
		}
	}
}

// resolve fails with errAgain if anything that it rested on has changed, or one of given does not hold.
func (l *Ledger) resolve(ctx context.Context, r *record, by string, req api.ActionResolve, given ...clientv3.Cmp) (*record, error) {
	if said, err := l.alreadySays(ctx, r, req); said || err != nil {
		return r, err
	}
	if err := r.checkResolve(req); err != nil {
		return nil, err
	}
	next, when := *r, append(r.unchanged(), given...)
	var ops []clientv3.Op
	if r.State == api.ActionVoid {
		more, also, err := l.reinstate(ctx, &next)
		if err != nil {
			return nil, err
		}
		when, ops = append(when, more...), also
	}
	next.takeWord(by, req)
	if req.Response != nil {
		op, release, err := l.putAnswer(ctx, &next, req.Response)
		if err != nil {
			return nil, err
		}
		defer release()
		next.Answered, next.Status, ops = true, req.Response.Status, append(ops, op)
	} else if r.Answered {
		next.Answered, next.Status, ops = false, 0, append(ops, clientv3.OpDelete(r.ref().bodyKey(bodyAnswer)))
	}
	ops = append(ops, next.event(ctx, "action.resolved"))
	resp, err := l.txn(ctx, when, append(ops, next.save()...))
	if err == nil && !resp.Succeeded {
		err = errAgain
	}
	return &next, err
}

// onOperatorsWord reports whether the action's state rests on its resolution
// alone, with no result since.
func (r *record) onOperatorsWord() bool {
	return r.Resolution != nil && r.FinishedAt.Equal(r.Resolution.At)
}

func (r *record) takeWord(by string, req api.ActionResolve) {
	if r.Resolution != nil {
		r.EarlierResolutions = append(slices.Clip(r.EarlierResolutions), *r.Resolution)
	}
	now := time.Now().UTC()
	// A result that came after an earlier resolution must stay beyond correction.
	if r.unknown() || r.onOperatorsWord() {
		r.FinishedAt = now
	}
	r.State = api.ActionVoid
	r.Resolution = &resolution{Happened: req.Happened, By: by, At: now, Reason: req.Reason}
	if req.Happened {
		r.State = api.ActionDone
	}
}

// alreadySays reports whether req repeats what is on record.
func (l *Ledger) alreadySays(ctx context.Context, r *record, req api.ActionResolve) (bool, error) {
	same := r.Resolution != nil && r.Resolution.Happened == req.Happened && r.binds() == req.Happened
	if !same || req.Response == nil || !r.Answered {
		return same && req.Response == nil, nil
	}
	answer, err := l.getAnswer(ctx, &query{}, r)
	if err != nil {
		return false, err
	}
	return answer.Status == req.Response.Status && bytes.Equal(answer.Body, req.Response.Body) &&
		maps.EqualFunc(answer.Header, req.Response.Header, slices.Equal), nil
}

func (r *record) checkResolve(req api.ActionResolve) error {
	refuse := func(format string, args ...any) error { return api.Errorf(api.CodeWrongState, format, args...) }
	addsResponse := r.Resolution != nil && r.binds() && req.Response != nil && !r.Answered
	switch {
	case r.State == api.ActionSending:
		return refuse("action %s is still being sent: wait for its result, or until it is in doubt", r.ID)
	case r.State == api.ActionInDoubt, addsResponse:
	case !r.onOperatorsWord() && !r.binds():
		return refuse("action %s is %s and had no effect, so there is no doubt to resolve: it holds nothing. If the service does act on such requests, correct the rule", r.ID, r.State)
	case !r.onOperatorsWord():
		return refuse("action %s is done, and its own result is on record, so it cannot be resolved: to lift its hold use `cairn ledger waive`, and to free its key `cairn ledger release`", r.ID)
	case !req.Correct:
		return refuse("%s has already resolved action %s as %s: if that was a mistake, add --correct", r.Resolution.By, r.ID, r.word())
	}
	if !req.Happened && r.Sender != nil {
		return refuse("host %s may still be sending action %s: wait for it, restart it, or declare it dead", r.Sender.Host, r.ID)
	}
	return nil
}

func (r *record) word() string {
	switch {
	case !r.Resolution.Happened:
		return "not having happened"
	case r.Answered:
		return "having happened, with a response of status " + strconv.Itoa(r.Status)
	}
	return "having happened"
}
