package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func refusalCode(err error) api.RefusalCode {
	if refusal, ok := errors.AsType[*api.Refusal](err); ok {
		return refusal.Code
	}
	return ""
}

func TestAnUnfinishedOnceDoesNotKeepItsFamily(t *testing.T) {
	r := newRig(t)
	e, once := r.start("fam", nil), requestFor("a", "job")
	once.ByGuest = true
	id := r.write(e, once, api.ActionInDoubt).Action.ID
	r.remove(e)
	check(r.expire(r.ctx))
	check(r.expire(r.ctx))
	r.equal("expired", api.HasCode(second(r.Get(r.ctx, project, id)), api.CodeNotFound), true)
	r.equal("doubts", len(must(r.unsettled(r.ctx))), 0)
}

func TestViewsShareABudgetAndDecideTheSame(t *testing.T) {
	const history = 3 * pageSize
	r := newRig(t)
	r.cfg.ViewBytes = 5 * history * recordBytes / 2
	r.fill(r.start("fam", nil), history)
	var forks []*Execution
	for range 6 {
		forks = append(forks, r.start("fam", nil))
	}
	for range 2 {
		var kept int64
		for _, e := range forks {
			r.equal("a new write", refusalCode(second(e.Do(r.ctx, requestFor("new", ""), ending(api.ActionDone)))), api.RefusedHeld)
		}
		for _, e := range forks {
			kept += int64(len(e.view.unseen))
		}
		r.equal("actions in memory", kept, int64(2*history))
	}
	for _, e := range forks {
		e.Close()
	}
	r.equal("views on the budget", len(r.views.large), 0)
}

func TestAnswersThatCannotBeStoredHoldBackTheirGuestAlone(t *testing.T) {
	const answerBytes = 8 << 20
	r, dir := newRig(t), t.TempDir()+"/store"
	r.cfg.Store = must(store.Open(dir))
	// A file in the store's place fails every write, even root's.
	check(os.Rename(dir, dir+".away"))
	check(os.WriteFile(dir, nil, 0o600))
	large := func(context.Context) (Wire, error) {
		return func(context.Context, Dispatch) Outcome {
			return Outcome{State: api.ActionDone, Response: &api.Response{Status: 200, Body: make([]byte, answerBytes)}}
		}, nil
	}
	greedy := r.start("greedy", nil)
	for i := range maxUnrecordedOfGuest / answerBytes {
		answer := must(greedy.Do(r.ctx, requestFor(fmt.Sprint(i), fmt.Sprint(i)), large))
		r.equal("refusal", answer.Refusal.Code, api.RefusedNotRecorded)
		answer.Seen()
	}
	next := func() error { return second(greedy.Do(r.ctx, requestFor("next", "next"), ending(api.ActionDone))) }
	r.equal("one more", refusalCode(next()), api.RefusedLedgerDown)
	r.write(r.start("other", nil), requestFor("a", ""), api.ActionDone)

	check(os.Remove(dir))
	check(os.Rename(dir+".away", dir))
	for began := time.Now(); r.unrecorded.Load() > 0; time.Sleep(10 * time.Millisecond) {
		if time.Since(began) > 5*time.Minute {
			t.Fatal("the results were never recorded")
		}
	}
	check(next())
}
