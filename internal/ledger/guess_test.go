package ledger

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// tryWarm makes a write for which a connection is open. It says what came of it, and whether it was guessed at.
func (r *rig) tryWarm(e *Execution, req Request) string {
	guessed, outcome := false, ""
	req.Ready = func(ctx context.Context) Wire {
		guessed = true
		return must(ending(api.ActionDone)(ctx))
	}
	answer, err := e.Do(r.ctx, req, ending(api.ActionDone))
	switch refusal, refused := errors.AsType[*api.Refusal](err); {
	case refused:
		outcome = string(refusal.Code)
	case err != nil:
		outcome = err.Error()
	case answer.Replayed:
		outcome = "replayed"
	default:
		outcome = "sent"
	}
	if answer != nil {
		answer.Seen()
	}
	return fmt.Sprint(outcome, " ", guessed)
}

type readCounter struct {
	clientv3.KV
	reads *atomic.Int64
}

func (c readCounter) Txn(ctx context.Context) clientv3.Txn {
	return countedRead{c.KV.Txn(ctx), c.reads}
}

type countedRead struct {
	clientv3.Txn
	reads *atomic.Int64
}

func (t countedRead) If(when ...clientv3.Cmp) clientv3.Txn { t.Txn.If(when...); return t }

func (t countedRead) Then(ops ...clientv3.Op) clientv3.Txn {
	if len(ops) > 0 && ops[0].IsGet() {
		t.reads.Add(1)
	}
	return t.Txn.Then(ops...)
}

func TestAWarmWriteNeedsNoRead(t *testing.T) {
	r, reads := newRig(t), new(atomic.Int64)
	r.c.Etcd.KV = readCounter{r.c.Etcd.KV, reads}
	e := r.start("fam", nil)
	r.equal("the first", r.tryWarm(e, requestFor("a", "")), "sent false")
	r.equal("it read", reads.Swap(0) > 0, true)
	r.equal("the second", r.tryWarm(e, requestFor("b", "")), "sent true")
	r.equal("one with a key and an alias", r.tryWarm(e, requestFor("c", "k")), "sent true")
	r.equal("reads", reads.Load(), int64(0))
}

func TestAWrongGuessDecidesNothing(t *testing.T) {
	r := newRig(t)
	warm := func(family string) *Execution {
		e := r.start(family, nil)
		r.write(e, requestFor("first", ""), api.ActionDone)
		check(e.Flush(r.ctx)) // or a flush in the background could learn of a change before the guess does
		return e
	}
	sibling := func(e *Execution) *Execution { return r.start(e.session.FamilyID, must(e.Marks(r.ctx))) }

	e := warm("replay")
	other := sibling(e)
	r.write(other, requestFor("a", ""), api.ActionDone)
	r.equal("what a sibling has sent", r.tryWarm(e, requestFor("a", "")), "replayed true")
	r.equal("the write after a wrong guess", r.tryWarm(e, requestFor("b", "")), "sent false")

	e = warm("hold")
	r.write(sibling(e), requestFor("a", ""), api.ActionDone)
	r.equal("a write past a sibling's", r.tryWarm(e, requestFor("b", "")), "unseen_actions true")

	keyed := requestFor("a", "key")
	keyed.Alias = ""
	r.write(warm("owner"), keyed, api.ActionDone)
	r.equal("another family's key", r.tryWarm(warm("key"), keyed), "replayed true")

	aliased := requestFor("a", "alias")
	aliased.Key = ""
	e = warm("alias")
	r.write(e, aliased, api.ActionDone)
	r.equal("its own alias", r.tryWarm(e, aliased), "replayed true")
	fork := r.start("fork", must(e.Marks(r.ctx)))
	r.write(fork, requestFor("b", ""), api.ActionDone)
	r.equal("an ancestor's alias", r.tryWarm(fork, aliased), "replayed false")

	e = warm("stale")
	must(r.c.Sessions.Update(r.ctx, project, e.session.ID, func(s *catalog.Session) error { s.Epoch++; return nil }))
	r.equal("a replaced execution", r.tryWarm(e, requestFor("a", "")), string(api.RefusedStale)+" true")

	outdated := requestFor("a", "")
	outdated.Permit = &Permit{Revisions: map[string]int64{"/policy": 1}}
	r.equal("a changed policy", r.tryWarm(warm("policy"), outdated), ErrOutdated.Error()+" true")

	e = warm("moved")
	p := must(r.c.Policies.Create(r.ctx, &catalog.Policy{Meta: r.c.Policies.NewMeta(project, api.Naming{})}, catalog.Request{}))
	must(r.c.Sessions.Update(r.ctx, project, e.session.ID, func(s *catalog.Session) error { s.PolicyID = p.ID; return nil }))
	moved := requestFor("a", "")
	moved.Permit = &Permit{PolicyID: p.ID}
	r.equal("a policy that the view does not know yet", r.tryWarm(e, moved), "sent true")

	e = warm("quarantine")
	check(r.SetQuarantine(r.ctx, true, "operator"))
	r.equal("in quarantine", r.tryWarm(e, requestFor("a", "")), string(quarantined().Code)+" true")
}
