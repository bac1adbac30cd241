package together

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
)

// rig is a Committer whose calls to a real etcd are counted.
type rig struct {
	*testing.T
	Committer
	clientv3.KV
	client *clientv3.Client

	calls, nested atomic.Int64
	// These are called around each call to etcd, and when a member has its result.
	before   func()
	after    func() error
	returned func(*member)
}

func newRig(t *testing.T, etcd *clientv3.Client) *rig {
	r := &rig{T: t, KV: etcd.KV, client: clientv3.NewCtxClient(etcd.Ctx()), before: func() {}, after: func() error { return nil }, returned: func(*member) {}}
	r.client.KV = r
	return r
}

func (r *rig) Txn(ctx context.Context) clientv3.Txn { return &countedTxn{r.KV.Txn(ctx), r} }

type countedTxn struct {
	clientv3.Txn
	r *rig
}

func (t *countedTxn) If(when ...clientv3.Cmp) clientv3.Txn { t.Txn.If(when...); return t }
func (t *countedTxn) Else(ops ...clientv3.Op) clientv3.Txn { t.Txn.Else(ops...); return t }

func (t *countedTxn) Then(ops ...clientv3.Op) clientv3.Txn {
	if ops[0].IsTxn() {
		t.r.nested.Add(1)
	}
	t.Txn.Then(ops...)
	return t
}

func (t *countedTxn) Commit() (*clientv3.TxnResponse, error) {
	t.r.calls.Add(1)
	t.r.before()
	resp, err := t.Txn.Commit()
	if err != nil {
		return nil, err
	}
	return resp, t.r.after()
}

func (r *rig) key(name string) string { return r.Name() + "/" + name }

func (r *rig) put(name, value string) {
	_, err := r.Put(r.Context(), r.key(name), value)
	r.equal("error", err, nil)
}

func (r *rig) get(name string) *mvccpb.KeyValue {
	resp, err := r.Get(r.Context(), r.key(name))
	r.equal("error", err, nil)
	return append(resp.Kvs, nil)[0]
}

// create puts a key if it is absent, and otherwise reads it.
func (r *rig) create(name string) *member {
	key := r.key(name)
	return &member{
		ctx: r.Context(), when: []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(key), "=", 0)},
		then: []clientv3.Op{clientv3.OpPut(key, "new")}, otherwise: []clientv3.Op{clientv3.OpGet(key)},
	}
}

func (r *rig) read(names ...string) *member {
	m := &member{ctx: r.Context()}
	for _, name := range names {
		m.then = append(m.then, clientv3.OpGet(r.key(name)))
	}
	return m
}

func (r *rig) commit(m *member) result {
	defer r.returned(m)
	resp, err := r.Commit(m.ctx, r.client, m.when, m.then, m.otherwise)
	return result{resp, err}
}

// occupy takes every slot.
func (r *rig) occupy() { r.reads.busy, r.writes.busy = Slots, Slots }

// queued has the members wait, in order, and then frees a slot of each kind.
func (r *rig) queued(members ...*member) []result {
	r.occupy()
	waits := make(chan struct{})
	defer failpoint.Set(func(context.Context, string) { waits <- struct{}{} })()
	var running sync.WaitGroup
	results := make([]result, len(members))
	for i, m := range members {
		running.Go(func() { results[i] = r.commit(m) })
		<-waits
	}
	r.reads.drain(r.reads.next(), newReads)
	r.writes.drain(r.writes.next(), newWrites)
	running.Wait()
	return results
}

func outcomes(results []result) string {
	var words []string
	for _, r := range results {
		if r.err != nil {
			words = append(words, "error")
		} else {
			words = append(words, fmt.Sprint(r.resp.Succeeded))
		}
	}
	return strings.Join(words, " ")
}

func value(r result, i int) string {
	return string(append(r.resp.Responses[i].GetResponseRange().GetKvs(), nil)[0].GetValue())
}

func (r *rig) equal(what string, got, want any) {
	r.Helper()
	if got != want {
		r.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
