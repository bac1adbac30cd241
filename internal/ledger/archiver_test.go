package ledger

import (
	"context"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
)

// at calls act the first time that a failpoint is reached.
func (r *archiveRig) at(point string, act func()) {
	reached := false
	r.t.Cleanup(failpoint.Set(func(_ context.Context, name string) {
		if name == point && !reached {
			reached = true
			act()
		}
	}))
	r.t.Cleanup(func() { r.equal(point+" was reached", reached, true) })
}

func TestArchivingCanStopAtAnyStep(t *testing.T) {
	for _, point := range ArchivePoints {
		t.Run(point, func(t *testing.T) {
			r, keyed := newArchiveRig(t), requestFor("keyed", "key")
			e := r.start("fam", nil)
			r.write(e, keyed, api.ActionDone)
			old := must(e.Marks(r.ctx))
			ids := r.pay(e, 4)
			wantAll := func() {
				r.wantReplays(r.start("fam", old), ids)
				r.equal("by key", r.write(e, keyed, api.ActionDone).Replayed, true)
				r.equal("listed", len(r.listed(Filter{})), 5)
			}
			life, die := context.WithCancel(r.ctx)
			defer die()
			r.at(point, die)
			r.equal("cut short", r.archiver.ArchiveAll(life) != nil, true)
			wantAll()
			r.archive()
			r.equal("actions in etcd", r.keysUnder("actions/"), int64(0))
			wantAll()
		})
	}
}

func TestAChangeDuringArchivingIsKept(t *testing.T) {
	r := newArchiveRig(t)
	id := r.write(r.start("fam", nil), requestFor("a", "key"), api.ActionDone).Action.ID
	r.at(PointArchiveStored, func() { must(r.Release(r.ctx, project, id, "me")) })
	r.archive()
	r.equal("actions in etcd", r.keysUnder("actions/"), int64(0))
	r.equal("released", must(r.Get(r.ctx, project, id)).Release != nil, true)
}

func TestALateSuccessOutranksAnArchivedResolution(t *testing.T) {
	r := newArchiveRig(t)
	e := r.start("fam", nil)
	r.at(PointSent, func() {
		check(r.DeclareDead(r.ctx, "host"))
		must(r.Resolve(r.ctx, project, r.listed(Filter{})[0], "me", api.ActionResolve{Happened: true}))
		r.archive()
		r.equal("actions in etcd", r.keysUnder("actions/"), int64(0))
	})
	ids := r.pay(e, 1)
	r.wantReplays(r.start("fam", nil), ids)
}

func TestAKeyThatIsTakenAndArchivedAfterTheDecisionStopsTheClaim(t *testing.T) {
	r, keyed := newArchiveRig(t), requestFor("a", "key")
	// The first archiving rewrites the quarantine, which would stop the claim by itself.
	r.pay(r.start("earlier", nil), 1)
	r.archive()
	r.at(PointConnected, func() {
		r.write(r.start("quick", nil), keyed, api.ActionDone)
		r.archive()
	})
	r.equal("replayed", r.write(r.start("slow", nil), keyed, api.ActionDone).Replayed, true)
}

func TestAnAliasIsBoundThoughTheArchiverMovesIt(t *testing.T) {
	r, aliased := newArchiveRig(t), payment(0)
	aliased.Alias = "alias"
	e := r.start("fam", nil)
	r.write(e, aliased, api.ActionVoid)
	done := must(r.find(r.ctx, project, r.pay(e, 1)[0]))
	q := r.newQuery(aliased)
	release := must(e.takeTurn(r.ctx))
	must(e.sync(r.ctx, q))
	r.archive()
	check(e.bindAlias(r.ctx, q, done))
	release()
	r.equal("replayed", r.write(e, aliased, api.ActionDone).Replayed, true)
}

func TestAnErasedFamilyIsNotArchived(t *testing.T) {
	for _, point := range ArchivePoints {
		t.Run(point, func(t *testing.T) {
			r := newArchiveRig(t)
			e := r.start("fam", nil)
			r.write(e, requestFor("a", "key"), api.ActionDone)
			r.remove(e)
			r.at(point, func() { check(r.Erase(r.ctx, r.ledgerID)) })
			r.archive()
			r.equal("keys left besides the quarantine", r.keysUnder("")-1, int64(0))
		})
	}
}

func TestARunnerThatLostItsElectionCommitsNoSegment(t *testing.T) {
	r := newArchiveRig(t)
	r.pay(r.start("fam", nil), 1)
	won := must(r.c.Etcd.Put(r.ctx, "/election", "")).Header.Revision
	r.at(PointArchiveStored, func() { must(r.c.Etcd.Delete(r.ctx, "/election")) })
	r.equal("refused", r.archiver.ArchiveAll(catalog.WithMandate(r.ctx, "/election", won)) != nil, true)
	r.equal("segments", r.keysUnder("segments/"), int64(0))
}

func TestNothingIsArchivedTooSoonOrInQuarantine(t *testing.T) {
	r := newArchiveRig(t)
	r.pay(r.start("fam", nil), 4)
	left := func() int64 { r.archive(); return r.keysUnder("actions/") }
	r.archiver.Age = time.Hour
	r.equal("while young", left(), int64(4))
	r.archiver.Age, r.archiver.Linger = 0, time.Hour
	check(r.SetQuarantine(r.ctx, true, "me"))
	r.equal("in quarantine", left(), int64(4))
	check(r.SetQuarantine(r.ctx, false, "me"))
	r.equal("after the full segments", left(), int64(1))
}

func TestASegmentSpansAWeekAtMost(t *testing.T) {
	var all []*leaving
	for _, days := range []int{1, 0, 7, 8} {
		all = append(all, &leaving{record: &record{summary: summary{ID: newActionID(time.Unix(1e9, 0).Add(time.Duration(days) * 24 * time.Hour))}}})
	}
	if got := len(withinSpan(all)); got != 3 {
		t.Errorf("a segment takes %d actions, want 3", got)
	}
}

func TestAnOlderHostDelaysArchivingAndIsThenShutOut(t *testing.T) {
	r := newArchiveRig(t)
	r.pay(r.start("fam", nil), 1)
	// An older release reads every record with the catalog's decoder.
	refusedByOlder := func() (count int) {
		for _, kv := range must(r.c.Etcd.Get(r.ctx, root, clientv3.WithPrefix())).Kvs {
			key := string(kv.Key)
			if (key == quarantineKey || key == familyKey("fam")) && api.HasCode(catalog.Decode(kv.Key, kv.Value, new(any)), api.CodeIncompatible) {
				count++
			}
		}
		return count
	}
	for _, version := range []string{"0.1.0", "unknown"} {
		r.hosts = []api.Host{{Version: "dev"}, {Version: "0.10.1"}, {Version: version, State: api.HostDrained}}
		r.archive()
		r.equal("actions in etcd beside "+version, r.keysUnder("actions/"), int64(1))
		r.equal("records that it refuses", refusedByOlder(), 0)
	}
	r.hosts[2].State = api.HostDead
	r.archive()
	r.equal("actions in etcd", r.keysUnder("actions/"), int64(0))
	check(r.SetQuarantine(r.ctx, false, "me"))
	must(r.c.Ledgers.Update(r.ctx, project, r.ledgerID, func(l *catalog.Ledger) error { l.Retention = "1h"; return nil }))
	check(r.expire(r.ctx))
	r.equal("records that it refuses, even once rewritten", refusedByOlder(), 2)
}

func TestTheLargestSegmentFitsOneCommit(t *testing.T) {
	r := newArchiveRig(t)
	r.archiver.Most = maxSegmentActions
	e := r.start("fam", nil)
	must(e.Marks(r.ctx))
	// Every action has its own session to credit, and every other one stays.
	var ops []clientv3.Op
	for e.known.last < maxSegmentActions {
		a := e.newRecord(r.newQuery(payment(0)))
		a.State, a.Sender, a.SessionID = []api.ActionState{api.ActionDone, api.ActionInDoubt}[a.Seq%2], nil, api.NewID("ses")
		ops = append(ops, put(a.ref().key(), a), put(marksKey(a.SessionID), sessionMarks{}))
		e.known.last++
		if len(ops) == batch {
			must(r.txn(r.ctx, nil, append(ops, put(headKey("fam"), a.Seq))))
			ops = nil
		}
	}
	r.archive()
	r.equal("segments", r.keysUnder("segments/"), int64(1))
	r.equal("actions in etcd", r.keysUnder("actions/"), int64(maxSegmentActions/2))
}
