package failover_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session/sessiontest"
)

// An ordeal is one cluster's kills, pauses and partitions, while its guests send through real
// gateways. The seed chooses the faults, but not how they interleave with the rest.
type ordeal struct {
	*world
	outside  *sessiontest.Outside
	random   *rand.Rand
	sessions []string
	// acknowledged belongs to takeCheckpoints until that returns.
	acknowledged []*catalog.Checkpoint
}

// The faults. Each is ended by world.start.
var faults = []func(host){
	func(h host) { h.link.Cut() },
	func(h host) { // SIGSTOP: its guests run on, and only its gateway can stop them
		h.Stalled.Store(true)
		h.link.Cut()
	},
	host.kill,
	host.powerOff,
}

func TestNoTwoExecutionsSendThroughKillsPausesAndPartitions(t *testing.T) { ordeals(t, 4, 2) }

// ordeals runs all its clusters at once, which t.Parallel would not: they mostly wait for leases.
func ordeals(t *testing.T, clusters, faultsEach int) {
	var all sync.WaitGroup
	for seed := range clusters {
		all.Go(func() { t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runOrdeal(t, seed, faultsEach) }) })
	}
	all.Wait()
}

func runOrdeal(t *testing.T, seed, count int) {
	o := &ordeal{random: rand.New(rand.NewPCG(uint64(seed), 0))}
	o.world = newWorld(t, 3, func(c *sessiontest.Cluster) { o.outside = c.OpenOutside() })
	for _, h := range o.hosts {
		create := api.SessionCreate{PolicyID: &o.outside.PolicyID, Protection: api.Protection{CheckpointEvery: "1s", Recovery: api.RecoveryAutomatic}}
		o.sessions = append(o.sessions, o.create(h, create).ID)
	}
	o.awaitSending("")

	ctx, stop := context.WithCancel(t.Context())
	var user sync.WaitGroup
	user.Go(func() { o.takeCheckpoints(ctx, rand.New(rand.NewPCG(uint64(seed), 1))) })
	// So that even a short run has each kind, and for long enough that sessions move.
	o.outlast(faults[seed%len(faults)])
	for range count - 1 {
		if fault := faults[o.random.IntN(len(faults))]; o.random.IntN(2) == 0 {
			o.outlast(fault)
		} else {
			o.race(fault)
		}
	}
	stop()
	user.Wait()
	o.awaitSending("")

	payments, err := o.outside.Audit()
	if err != nil || payments == 0 {
		t.Errorf("after %d payments: %v", payments, err)
	}
	o.checkCheckpoints()
	o.checkLeaks()
	t.Logf("%d faults, %d starts and adoptions, %d payments, %d acknowledged checkpoints", count, len(o.outside.Starts()), payments, len(o.acknowledged))
}

// outlast keeps up a fault on a host with sessions until they all send from elsewhere.
func (o *ordeal) outlast(fault func(host)) {
	victim := o.hostOf(o.sessions[o.random.IntN(len(o.sessions))])
	fault(victim)
	o.awaitSending(victim.ID)
	o.start(victim)
}

// race ends a fault of one, two or all hosts at any time, up to just after their leases do.
func (o *ordeal) race(fault func(host)) {
	victims := o.random.Perm(len(o.hosts))[:[]int{1, 1, 1, 1, 2, 3}[o.random.IntN(6)]]
	for _, i := range victims {
		fault(o.hosts[i])
	}
	time.Sleep(time.Duration(o.random.Float64() * 1.5 * float64(lease)))
	for _, i := range victims {
		o.start(o.hosts[i])
	}
}

// awaitSending returns once each session has sent some more, from any host but one.
func (o *ordeal) awaitSending(notFrom string) {
	o.t.Helper()
	goals := map[string]int{}
	o.await("every session sends, and not from the host "+notFrom, func() bool {
		all := true
		for _, id := range o.sessions {
			s := o.get(id)
			sends := o.outside.Sends(s.ExecutionID)
			goals[s.ExecutionID] = cmp.Or(goals[s.ExecutionID], sends+6)
			all = all && isRunning(s) && s.HostID != notFrom && sends >= goals[s.ExecutionID]
		}
		return all
	})
}

func (o *ordeal) takeCheckpoints(ctx context.Context, random *rand.Rand) {
	for ticks := time.Tick(lease / 4); ctx.Err() == nil; <-ticks {
		// A host that does not have the session refuses, unless it is at rest.
		d, id := o.hosts[random.IntN(len(o.hosts))].Hostd(), o.sessions[random.IntN(len(o.sessions))]
		if d == nil {
			continue
		}
		if c, err := d.Sessions.Checkpoint(ctx, project, api.CheckpointCreate{SessionID: id}, catalog.Request{}); err == nil {
			o.acknowledged = append(o.acknowledged, c)
		}
	}
}

// checkCheckpoints fails if one is gone, or if a later execution started from before it.
func (o *ordeal) checkCheckpoints() {
	starts := o.outside.Starts()
	for _, c := range o.acknowledged {
		found := testhost.Must(o.hosts[0].sessions().Checkpoints.Verify(o.t.Context(), project, c.ID, api.VerifyFull))(o.t)
		equal(o.t, "the integrity of "+c.ID, found.Integrity, api.IntegrityOK)
		for _, start := range starts {
			if count := sessiontest.CountOf(c.Snapshot); start.SessionID == c.CapturedFrom && start.Epoch > c.Epoch && start.Count < count {
				o.t.Errorf("%s had %d payments in epoch %d, but later came the start %+v", c.ID, count, c.Epoch, start)
			}
		}
	}
}

func (o *ordeal) checkLeaks() {
	ctx := o.t.Context()
	for _, id := range o.sessions {
		o.await("it is purged", func() bool {
			err := o.hostOf(id).sessions().Delete(ctx, project, id, true)
			if !api.HasCode(err, api.CodeUnavailable) { // on a slow machine, it may be moving again
				o.check(err)
			}
			return err == nil
		})
	}
	var left []string
	defer func() {
		if o.t.Failed() {
			o.t.Logf("left: %q", left)
		}
	}()
	o.await("nothing is left", func() bool {
		left = nil
		for _, h := range o.hosts {
			for _, vm := range h.VMs() {
				left = append(left, vm.ID)
			}
		}
		for _, id := range o.sessions {
			for _, point := range o.points(id) {
				left = append(left, point.ID)
			}
		}
		for _, prefix := range []string{catalog.PinPrefix, "/cairn/objects/session/", "/cairn/names/session/", "/cairn/ledger/marks/", "/cairn/index/1/session/"} {
			for _, kv := range testhost.Must(o.Catalog.Etcd.Get(ctx, prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly()))(o.t).Kvs {
				left = append(left, string(kv.Key))
			}
		}
		return len(left) == 0
	})
}
