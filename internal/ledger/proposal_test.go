package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func (r *rig) startStaged(family string, from catalog.Marks) *Execution {
	s := must(r.c.Sessions.Create(r.ctx, &catalog.Session{
		Meta: r.c.Sessions.NewMeta(project, api.Naming{}), LedgerID: r.ledgerID, FamilyID: family, Epoch: 1, Writes: api.WritesStaged,
	}, catalog.Request{}))
	check(r.Begin(r.ctx, s, from))
	return r.Attach(s)
}

func proposing(name string, body []byte) Request {
	req := requestFor(name, "")
	req.Proposing = &Proposing{Message: func() (*Message, *api.Refusal) { return &Message{Body: body}, nil }}
	return req
}

func TestAProposalsWriteLastsWhileAForkHasACopy(t *testing.T) {
	r := newRig(t)
	r.cfg.Store = must(store.Open(t.TempDir()))
	roots := func() (count int) {
		for _, err := range r.c.Roots(r.ctx, Bodies, 0) {
			check(err)
			count++
		}
		return count
	}
	source, large := r.startStaged("source", nil), make([]byte, 2*maxInlineBytes)
	r.write(source, proposing("a", large), api.ActionDone)
	check(source.Flush(r.ctx))
	fork := r.startStaged("fork", must(source.Marks(r.ctx)))
	r.remove(source)
	r.expireTwice()

	r.equal("what the collector must keep", roots(), 1)
	copied := must(r.Proposals(r.ctx, project, ProposalFilter{Session: &fork.session}, "")).Items[0]
	r.equal("the copy", copied.State, api.ProposalPending)
	r.equal("its body", string(must(r.ProposedWrite(r.ctx, project, copied.ID)).Body), string(large))

	r.remove(fork)
	r.expireTwice()
	r.equal("keys left", r.keysUnder(""), int64(0))
}

func TestProposalsCountTowardsTheQuota(t *testing.T) {
	r := newRig(t)
	r.cfg.Quota.Etcd = 16 << 10
	e := r.startStaged("fam", nil)
	for i := range 10 {
		answer, err := e.Do(r.ctx, proposing(fmt.Sprint(i), make([]byte, maxInlineBytes/2)), ending(api.ActionDone))
		if refusal, ok := errors.AsType[*api.Refusal](err); ok {
			r.equal("the refusal", refusal.Code, api.RefusedQuota)
			r.equal("proposals kept", r.keysUnder("proposals/"), int64(i))
			return
		}
		must(answer, err).Seen()
	}
	t.Fatal("none was refused")
}

// rangeTally adds up the keys in the ranges that are read, all of which etcd walks.
type rangeTally struct {
	clientv3.KV
	keys int64
}

func (kv *rangeTally) Txn(ctx context.Context) clientv3.Txn { return &talliedTxn{kv.KV.Txn(ctx), kv} }

type talliedTxn struct {
	clientv3.Txn
	tally *rangeTally
}

func (t *talliedTxn) If(when ...clientv3.Cmp) clientv3.Txn { t.Txn.If(when...); return t }
func (t *talliedTxn) Then(ops ...clientv3.Op) clientv3.Txn { t.Txn.Then(ops...); return t }
func (t *talliedTxn) Else(ops ...clientv3.Op) clientv3.Txn { t.Txn.Else(ops...); return t }

func (t *talliedTxn) Commit() (*clientv3.TxnResponse, error) {
	resp, err := t.Txn.Commit()
	for _, r := range must(resp, err).Responses {
		t.tally.keys += r.GetResponseRange().GetCount()
	}
	return resp, nil
}

func TestAProjectsProposalsAreListedInLinearTime(t *testing.T) {
	const count = 5000
	r := newRig(t)
	var ops []clientv3.Op
	// They come in bursts, and the last are from a host whose clock is ahead.
	at := time.Now().Add(-3*time.Hour - time.Minute)
	for seq := range uint64(count) {
		at = at.Add(2 * time.Millisecond)
		if seq%1234 == 1233 {
			at = at.Add(time.Hour)
		}
		ops = append(ops, put(proposalIDKey(project, newProposalID(at)), slot{Seq: seq}))
	}
	for part := range slices.Chunk(ops, batch) {
		must(r.txn(r.ctx, nil, part))
	}
	client, cfg, tally := clientv3.NewCtxClient(r.ctx), r.cfg, &rangeTally{KV: r.c.Etcd.KV}
	client.KV = tally
	cfg.Catalog = catalog.New(client)
	l, listed := New(cfg), uint64(0)
	for cursor := ""; listed == 0 || cursor != ""; {
		slots, next, err := l.slotsByID(r.ctx, project, cursor)
		r.equal("the page has some", len(must(slots, err)) > 0, true)
		for _, s := range slots {
			r.equal("the next proposal", s.Seq, listed)
			listed++
		}
		cursor = next
	}
	r.equal("listed", listed, uint64(count))
	if tally.keys < count || tally.keys > 6*count {
		t.Fatalf("etcd walked %d keys for %d proposals", tally.keys, count)
	}
}
