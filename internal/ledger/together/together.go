// Package together sends the transactions that are waiting for etcd as one.
//
// Nothing waits for company. A transaction leaves at once unless two calls of its kind
// are under way, and all that gather meanwhile leave when either returns.
//
// Writes are nested in one transaction, so each keeps its compares and its result, and
// all share a revision. etcd evaluates every compare before any write, and refuses a key
// that is put twice. So writes share a commit only if none writes a key that another
// names, which makes it equal to committing them one by one.
//
// Reads are not nested, since etcd would put that through its log. They are joined end
// to end, behind all of their compares, and are made again singly if one of those fails.
package together

import (
	"context"
	"slices"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
)

// PointQueued is the failpoint that a transaction reaches when it has to wait.
const PointQueued = "together.queued"

// Slots is how many calls of one kind may be under way before others wait. With one,
// a slow call would hold up the host, and a lone writer would wait for its own marks.
const Slots = 2

// Committer is one host's way to etcd. Its zero value is ready, and is safe for concurrent use.
type Committer struct{ reads, writes queue }

// Commit is catalog.Commit, and must always be given the same client. As there, a
// transaction that fails may have committed, or may yet.
func (c *Committer) Commit(ctx context.Context, etcd *clientv3.Client, when []clientv3.Cmp, then, otherwise []clientv3.Op) (*clientv3.TxnResponse, error) {
	m := &member{ctx: ctx, etcd: etcd, when: when, then: then, otherwise: otherwise}
	switch m.kind() {
	case kindRead:
		return c.reads.run(m, newReads)
	case kindWrite:
		return c.writes.run(m, newWrites)
	}
	return m.alone()
}

type queue struct {
	mu      sync.Mutex
	busy    int
	waiting []*member
}

func (q *queue) run(m *member, newBundle func() bundle) (*clientv3.TxnResponse, error) {
	if q.enter(m) {
		defer func() {
			if next := q.next(); next != nil {
				go q.drain(next, newBundle)
			}
		}()
		return m.alone()
	}
	failpoint.Hit(m.ctx, PointQueued)
	select {
	case r := <-m.done:
		return r.resp, r.err
	case <-m.ctx.Done():
		q.leave(m)
		return nil, m.ctx.Err()
	}
}

// enter reports whether m got a slot, and otherwise has it wait.
func (q *queue) enter(m *member) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.busy < Slots {
		q.busy++
		return true
	}
	// The call can outlast the caller, who may then use these again.
	m.when, m.then, m.otherwise = slices.Clone(m.when), slices.Clone(m.then), slices.Clone(m.otherwise)
	m.done = make(chan result, 1)
	q.waiting = append(q.waiting, m)
	return false
}

func (q *queue) leave(m *member) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(other *member) bool { return other == m })
}

// next returns all that are waiting, or gives up the caller's slot if none is.
func (q *queue) next() (all []*member) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.busy--
		return nil
	}
	all, q.waiting = q.waiting, nil
	return all
}

// drain keeps a slot for as long as any are waiting. Those that cannot share a call
// go side by side, so forks that race for one key do not also wait in line.
func (q *queue) drain(members []*member, newBundle func() bundle) {
	for ; members != nil; members = q.next() {
		var calls sync.WaitGroup
		for len(members) > 0 {
			b := newBundle()
			var taken, rest []*member
			for _, m := range members {
				if b.admit(m) {
					taken = append(taken, m)
				} else {
					rest = append(rest, m)
				}
			}
			members = rest
			calls.Go(func() { send(b, taken) })
		}
		calls.Wait()
	}
}
