package sessiontest

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Faults makes some of a hostd's calls to etcd fail. It is safe for concurrent use.
type Faults struct {
	mu     sync.Mutex
	random *rand.Rand
	share  float64
	counts map[Fault]int
	late   sync.WaitGroup
}

// A Fault is one way for a call to time out.
type Fault string

// Only a write meets the last two.
const (
	Refused    Fault = "refused"
	Unanswered Fault = "committed but unanswered"
	Late       Fault = "committed after the time-out"
)

// NewFaults returns faults that have yet to start.
func NewFaults(random *rand.Rand) *Faults { return &Faults{random: random, counts: map[Fault]int{}} }

// Start makes a share of all writes fail, and a tenth of that of reads.
func (f *Faults) Start(share float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.share = share
}

// Stop ends the faults, and waits for the late commits.
func (f *Faults) Stop() {
	f.Start(0)
	f.late.Wait()
}

// Counts returns how many of each kind there have been. Call it after Stop.
func (f *Faults) Counts() map[Fault]int { return f.counts }

// draw returns a fault, or "" for a call that goes well. With Late, the caller must call late.Done.
func (f *Faults) draw(writes bool) (_ Fault, delay time.Duration) {
	if f == nil {
		return "", 0
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	share, kinds := f.share/10, []Fault{Refused}
	if writes {
		share, kinds = f.share, []Fault{Refused, Unanswered, Late}
	}
	if f.random.Float64() >= share {
		return "", 0
	}
	kind := kinds[f.random.IntN(len(kinds))]
	f.counts[kind]++
	if kind == Late {
		f.late.Add(1)
	}
	return kind, time.Duration(f.random.IntN(30)) * time.Millisecond
}

type faultyKV struct {
	clientv3.KV
	faults *Faults
	killed *atomic.Bool
}

func (kv faultyKV) Get(ctx context.Context, key string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	if fault, _ := kv.faults.draw(false); fault != "" || kv.killed.Load() {
		return nil, context.DeadlineExceeded
	}
	return kv.KV.Get(ctx, key, opts...)
}

func (kv faultyKV) Txn(ctx context.Context) clientv3.Txn {
	return &gatheredTxn{commit: func(t *gatheredTxn) (*clientv3.TxnResponse, error) { return kv.commit(ctx, t) }}
}

// gatheredTxn hands a whole transaction to commit.
type gatheredTxn struct {
	commit          func(*gatheredTxn) (*clientv3.TxnResponse, error)
	when            []clientv3.Cmp
	then, otherwise []clientv3.Op
}

func (t *gatheredTxn) If(when ...clientv3.Cmp) clientv3.Txn {
	t.when = when
	return t
}

func (t *gatheredTxn) Then(ops ...clientv3.Op) clientv3.Txn {
	t.then = ops
	return t
}

func (t *gatheredTxn) Else(ops ...clientv3.Op) clientv3.Txn {
	t.otherwise = ops
	return t
}

func (t *gatheredTxn) Commit() (*clientv3.TxnResponse, error) { return t.commit(t) }

func (t *gatheredTxn) send(ctx context.Context, kv clientv3.KV) (*clientv3.TxnResponse, error) {
	return kv.Txn(ctx).If(t.when...).Then(t.then...).Else(t.otherwise...).Commit()
}

func (kv faultyKV) commit(ctx context.Context, t *gatheredTxn) (*clientv3.TxnResponse, error) {
	if kv.killed.Load() {
		return nil, context.DeadlineExceeded
	}
	switch fault, delay := kv.faults.draw(slices.ContainsFunc(t.then, func(op clientv3.Op) bool { return !op.IsGet() })); fault {
	case "":
		return t.send(ctx, kv.KV)
	case Unanswered:
		_, _ = t.send(ctx, kv.KV) // the answer is lost
	case Late:
		time.AfterFunc(delay, func() {
			defer kv.faults.late.Done()
			_, _ = t.send(context.WithoutCancel(ctx), kv.KV) // nobody waits for the answer
		})
	}
	return nil, context.DeadlineExceeded
}
