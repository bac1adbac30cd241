package together

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
)

func TestWaitingTransactionsShareACall(t *testing.T) {
	c, _ := catalogtest.New(t)
	for name, run := range map[string]func(*rig){
		"each write keeps its compare and its result": func(r *rig) {
			r.put("taken", "first")
			got := r.queued(r.create("a"), r.create("taken"), r.create("b"))
			r.equal("calls", r.calls.Load(), int64(1))
			r.equal("outcomes", outcomes(got), "true false true")
			r.equal("what the loser read", value(got[1], 0), "first")
			r.equal("the revision reported", got[2].resp.Header.Revision, r.get("b").ModRevision)
		},
		"only one of those that race for a key wins": func(r *rig) {
			got := r.queued(r.create("a"), r.create("a"), r.create("a"))
			r.equal("winners", strings.Count(outcomes(got), "true"), 1)
			r.equal("losers", strings.Count(outcomes(got), "false"), 2)
		},
		"only one of two that write what the other compares wins": func(r *rig) {
			a, b := r.create("a"), r.create("b")
			a.when, b.when = b.when, a.when
			r.equal("winners", strings.Count(outcomes(r.queued(a, b)), "true"), 1)
		},
		"those that only compare one key share": func(r *rig) {
			a, b := r.create("a"), r.create("b")
			b.when = r.create("c").when
			a.when = b.when
			r.equal("outcomes", outcomes(r.queued(a, b)), "true true")
			r.equal("calls", r.calls.Load(), int64(1))
		},
		"a crowd stays within etcd's limit on operations": func(r *rig) {
			var all []*member
			for i := range 2 * maxOps {
				m := r.create(fmt.Sprint(i))
				m.when = slices.Repeat(m.when, maxMemberOps)
				all = append(all, m)
			}
			r.equal("winners", strings.Count(outcomes(r.queued(all...)), "true"), len(all))
			r.equal("calls", r.calls.Load(), int64(3))
		},
		"and within its limit on size": func(r *rig) {
			var all []*member
			for i := range 10 {
				all = append(all, &member{ctx: r.Context(), then: []clientv3.Op{clientv3.OpPut(r.key(fmt.Sprint(i)), strings.Repeat("x", 200<<10))}})
			}
			r.equal("winners", strings.Count(outcomes(r.queued(all...)), "true"), len(all))
			r.equal("calls", r.calls.Load(), int64(5))
		},
		"one that etcd refuses fails alone": func(r *rig) {
			bad := r.create("bad")
			bad.then = []clientv3.Op{clientv3.OpPut(r.key("bad"), "", clientv3.WithLease(1))}
			got := r.queued(r.create("a"), bad, r.create("b"))
			r.equal("outcomes", outcomes(got), "true error true")
			r.equal("its error", errors.Is(got[1].err, rpctypes.ErrLeaseNotFound), true)
		},
		"a lost reply fails all, and nothing is sent again": func(r *rig) {
			r.after = func() error { return context.DeadlineExceeded }
			r.equal("outcomes", outcomes(r.queued(r.create("a"), r.create("b"))), "error error")
			r.equal("calls", r.calls.Load(), int64(1))
			r.equal("committed", r.get("b") != nil, true)
		},
		"one that leaves during the call fails no other": func(r *rig) {
			leaver, left := r.create("a"), make(chan struct{})
			ctx, leave := context.WithCancel(r.Context())
			defer leave()
			leaver.ctx, r.returned = ctx, func(m *member) {
				if m == leaver {
					close(left)
				}
			}
			r.before = func() { leave(); <-left }
			r.equal("outcomes", outcomes(r.queued(leaver, r.create("b"))), "error true")
		},
		"one that leaves before the call is not sent": func(r *rig) {
			leaver := r.create("a")
			ctx, leave := context.WithCancel(r.Context())
			leave()
			leaver.ctx = ctx
			r.occupy()
			r.equal("its outcome", outcomes([]result{r.commit(leaver)}), "error")
			r.equal("still waiting", len(r.writes.waiting), 0)
		},
		"a mandate holds while others wait": func(r *rig) {
			mandated := r.create("a")
			mandated.ctx = catalog.WithMandate(r.Context(), r.key("gone"), 1)
			r.occupy()
			r.equal("its outcome", outcomes([]result{r.commit(mandated)}), "error")
			r.equal("written", r.get("a") != nil, false)
		},
		"each read gets its own values": func(r *rig) {
			r.put("a", "1")
			r.put("b", "2")
			got := r.queued(r.read("a", "none"), r.read("b"))
			r.equal("calls", r.calls.Load(), int64(1))
			r.equal("values", value(got[0], 0)+value(got[0], 1)+" "+value(got[1], 0), "1 2")
			r.equal("calls that etcd would log", r.nested.Load(), int64(0))
		},
		"a read whose compare fails spoils no other": func(r *rig) {
			r.put("a", "1")
			failing := r.read("none")
			failing.when, failing.otherwise = r.create("a").when, r.read("a").then
			got := r.queued(failing, r.read("a"))
			r.equal("outcomes", outcomes(got), "false true")
			r.equal("values", value(got[0], 0)+value(got[1], 0), "11")
		},
		"a lone writer does not wait": func(r *rig) {
			for i := range 2 * Slots {
				r.equal("outcome", outcomes([]result{r.commit(r.create(fmt.Sprint(i)))}), "true")
			}
			r.equal("slots still taken", r.writes.busy, 0)
			r.equal("nested calls", r.nested.Load(), int64(0))
		},
	} {
		t.Run(name, func(t *testing.T) { run(newRig(t, c.Etcd)) })
	}
}
