package ledger

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
)

const project = "test"

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type rig struct {
	*Ledger
	t        testing.TB
	ctx      context.Context
	c        *catalog.Catalog
	ledgerID string
}

func newRig(t testing.TB) *rig {
	c, key := catalogtest.New(t)
	r := &rig{Ledger: New(Config{Catalog: c, Key: key, HostID: "host"}), t: t, ctx: t.Context(), c: c}
	t.Cleanup(r.stop)
	owner := &catalog.Ledger{Meta: c.Ledgers.NewMeta(project, api.Naming{}), Retention: "1ns"}
	r.ledgerID = must(c.Ledgers.Create(r.ctx, owner, catalog.Request{})).ID
	return r
}

func (r *rig) start(family string, from catalog.Marks) *Execution {
	s := must(r.c.Sessions.Create(r.ctx, &catalog.Session{
		Meta: r.c.Sessions.NewMeta(project, api.Naming{}), LedgerID: r.ledgerID, FamilyID: family, Epoch: 1,
	}, catalog.Request{}))
	check(r.Begin(r.ctx, s, from))
	return r.Attach(s)
}

func (r *rig) remove(e *Execution) {
	check(r.c.Sessions.Delete(r.ctx, project, e.session.ID, nil))
	check(r.Forget(r.ctx, &e.session))
}

func requestFor(body, key string) Request {
	return Request{Method: "POST", Origin: "https://pay", Path: "/", Lane: "pay", Fingerprint: []byte(body), Key: key, Alias: key}
}

func ending(state api.ActionState) Connect {
	return func(context.Context) (Wire, error) {
		return func(context.Context, Dispatch) Outcome {
			return Outcome{State: state, Response: &api.Response{Status: 200}}
		}, nil
	}
}

func (r *rig) write(e *Execution, req Request, state api.ActionState) *Answer {
	answer := must(e.Do(r.ctx, req, ending(state)))
	answer.Seen()
	return answer
}

func (r *rig) equal(what string, got, want any) {
	r.t.Helper()
	if got != want {
		r.t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) missed(s *catalog.Session) int {
	_, count, err := r.Missed(r.ctx, s, 0)
	return must(count, err)
}

func TestBeginRewindsOnceAndRefusesOlderExecutions(t *testing.T) {
	r := newRig(t)
	old := r.start("fam", nil)
	before := must(old.Marks(r.ctx))
	r.write(old, requestFor("a", ""), api.ActionDone)
	check(old.Flush(r.ctx))
	check(r.Begin(r.ctx, &old.session, nil))
	r.equal("missed after a repeated Begin", r.missed(&old.session), 0)

	late := must(old.Do(r.ctx, requestFor("b", ""), ending(api.ActionDone)))
	s := must(r.c.Sessions.Update(r.ctx, project, old.session.ID, func(s *catalog.Session) error { s.Epoch++; return nil }))
	check(r.Begin(r.ctx, s, before))
	late.Seen()
	check(old.Flush(r.ctx))
	r.equal("missed after the old execution's flush", r.missed(s), 2)
	r.equal("since", must(r.Since(r.ctx, &catalog.Checkpoint{Marks: must(r.Marks(r.ctx, s))})), 2)
	r.equal("Begin for a past epoch refused", api.HasCode(r.Begin(r.ctx, &old.session, nil), api.CodeWrongState), true)
	_, err := old.Waive(r.ctx, api.WaiverCreate{All: true}, func(api.Action) error { return nil })
	r.equal("the old execution's waiver refused", api.HasCode(err, api.CodeWrongState), true)
}

func TestReplaysKeepTheirOrderAfterARestoreFromBackup(t *testing.T) {
	r := newRig(t)
	source := r.start("source", nil)
	before := must(source.Marks(r.ctx))
	first := r.write(source, requestFor("same", ""), api.ActionDone)
	fork := r.start("fork", must(source.Marks(r.ctx)))
	second := r.write(fork, requestFor("same", ""), api.ActionDone)

	// A restore writes the keys afresh, in the order of their names.
	for _, kv := range must(r.c.Etcd.Get(r.ctx, root+"actions/", clientv3.WithPrefix())).Kvs {
		must(r.c.Etcd.Delete(r.ctx, string(kv.Key)))
		must(r.c.Etcd.Put(r.ctx, string(kv.Key), string(kv.Value)))
	}
	s := must(r.c.Sessions.Update(r.ctx, project, fork.session.ID, func(s *catalog.Session) error { s.Epoch++; return nil }))
	check(r.Begin(r.ctx, s, before))
	rolledBack := r.Attach(s)
	for _, want := range []*Answer{first, second} {
		r.equal("the action replayed", r.write(rolledBack, requestFor("same", ""), api.ActionDone).Action.ID, want.Action.ID)
	}
}

func TestRecordsLastWhileSomethingNeedsThem(t *testing.T) {
	r := newRig(t)
	families := func() (names string) {
		check(r.expire(r.ctx))
		check(r.expire(r.ctx))
		for _, a := range must(r.List(r.ctx, project, Filter{}, "")).Items {
			names += a.FamilyID + " "
		}
		return strings.TrimSpace(names)
	}
	source, doubter := r.start("source", nil), r.start("doubter", nil)
	first := r.write(source, requestFor("a", "key"), api.ActionDone)
	doubt := r.write(doubter, requestFor("b", ""), api.ActionInDoubt)
	checkpoint := must(r.c.Checkpoints.Create(r.ctx, &catalog.Checkpoint{
		Meta: r.c.Checkpoints.NewMeta(project, api.Naming{}), FamilyID: "source", Marks: must(source.Marks(r.ctx)),
	}, catalog.Request{}))
	r.remove(source)
	r.remove(doubter)
	r.equal("kept by a checkpoint and a doubt", families(), "source doubter")

	fork := r.start("fork", checkpoint.Marks)
	check(r.c.Checkpoints.Delete(r.ctx, project, checkpoint.ID, nil))
	must(r.Resolve(r.ctx, project, doubt.Action.ID, "me", api.ActionResolve{}))
	r.equal("kept by an independent fork", families(), "source")

	must(r.Release(r.ctx, project, first.Action.ID, "me"))
	heir := r.start("heir", nil)
	r.write(heir, requestFor("a", "key"), api.ActionDone)
	r.remove(fork)
	r.equal("after the fork", families(), "heir")
	r.equal("a key that passed to another family still binds", r.write(heir, Request{Method: "POST", Origin: "https://pay", Fingerprint: []byte("a"), Key: "key"}, api.ActionDone).Replayed, true)

	retain := func(d api.Duration) {
		must(r.c.Ledgers.Update(r.ctx, project, r.ledgerID, func(l *catalog.Ledger) error { l.Retention = d; return nil }))
	}
	retain("1h")
	r.remove(heir)
	r.equal("within the retention", families(), "heir")
	retain("1ns")
	r.equal("after it", families(), "")
	r.equal("keys left", must(r.c.Etcd.Get(r.ctx, root, clientv3.WithPrefix())).Count, int64(0))
}

func TestADeletedLedgerKeepsItsRetention(t *testing.T) {
	r := newRig(t)
	e := r.start("fam", nil)
	id := r.write(e, requestFor("a", ""), api.ActionDone).Action.ID
	r.remove(e)
	check(r.c.Ledgers.Delete(r.ctx, project, r.ledgerID, nil))
	check(r.expire(r.ctx))
	check(r.expire(r.ctx))
	_, err := r.Get(r.ctx, project, id)
	r.equal("expired", api.HasCode(err, api.CodeNotFound), true)
}

// fill gives a family a history, faster than one action at a time.
func (r *rig) fill(e *Execution, count int) {
	must(e.Marks(r.ctx)) // which loads its view
	var ops []clientv3.Op
	for i := 1; i <= count; i++ {
		e.known.last = uint64(i - 1)
		a := e.newRecord(r.newQuery(requestFor(fmt.Sprint("old", i), fmt.Sprint("old", i))))
		a.State, a.Sender, a.Answered = api.ActionDone, nil, true
		ops = append(ops, put(a.ref().key(), a), put(idKey(project, a.ID), a.ref()))
		if len(ops) == batch || i == count {
			must(r.txn(r.ctx, nil, append(ops, put(headKey(a.FamilyID), i))))
			ops = nil
		}
	}
}

func TestListsArePagedFilteredAndPrivate(t *testing.T) {
	r := newRig(t)
	long := r.start("long", nil)
	r.fill(long, 2*pageSize+1)
	doubt := r.write(r.start("short", nil), requestFor("a", ""), api.ActionInDoubt).Action
	count := func(project string, f Filter) int {
		ids := map[string]bool{}
		for cursor := ""; ; {
			page := must(r.List(r.ctx, project, f, cursor))
			for _, a := range page.Items {
				r.equal("listed twice", ids[a.ID], false)
				ids[a.ID] = true
			}
			cursor = page.NextCursor
			if cursor == "" {
				return len(ids)
			}
		}
	}
	r.equal("all", count(project, Filter{LedgerID: r.ledgerID}), 2*pageSize+2)
	r.equal("one family", count(project, Filter{FamilyID: "long"}), 2*pageSize+1)
	r.equal("in doubt", count(project, Filter{State: api.ActionInDoubt}), 1)
	r.equal("another ledger", count(project, Filter{LedgerID: "other"}), 0)
	r.equal("another project", count("other", Filter{FamilyID: "long"}), 0)
	r.equal("missed", r.missed(&long.session), 2*pageSize+1)

	for code, errs := range map[api.Code][]error{
		api.CodeNotFound:   {second(r.Get(r.ctx, "other", doubt.ID))},
		api.CodeWrongState: {second(r.Release(r.ctx, project, doubt.ID, "me"))},
		api.CodeInvalid: {
			second(r.List(r.ctx, project, Filter{State: "lost"}, "")), second(r.List(r.ctx, project, Filter{}, "junk")),
			second(r.Waive(r.ctx, &long.session, "me", api.WaiverCreate{ActionID: doubt.ID})),
		},
	} {
		for i, err := range errs {
			r.equal(fmt.Sprint(code, " ", i, ": ", err), api.HasCode(err, code), true)
		}
	}
}

func second[T any](_ T, err error) error { return err }

// BenchmarkDecision times a whole decision, with its read of etcd, against the
// length of a family's history, all seen or all missed. first-ms is the first
// decision after a restore, which takes in what was missed.
func BenchmarkDecision(b *testing.B) {
	for _, count := range []int{1000, 100_000} {
		r := newRig(b)
		r.fill(r.start("fam", nil), count)
		all := must(marks{{Family: "fam", Seen: seqSet{{1, uint64(count) + 1}}}}.encode())
		for _, c := range []struct {
			name string
			from catalog.Marks
			key  string
			want verdict
		}{{"seen", all, "", verdictSend}, {"missed-other-keys", nil, "new", verdictSend}, {"missed-held", nil, "", verdictHold}} {
			b.Run(fmt.Sprint(c.name, "/", count), func(b *testing.B) {
				e, q := r.start("fam", c.from), r.newQuery(requestFor("new", c.key))
				decide := func() {
					if d, _, err := e.step(r.ctx, q, false); err != nil || d.verdict != c.want {
						b.Fatal(d.verdict, err)
					}
				}
				start := time.Now()
				decide()
				first := time.Since(start)
				for b.Loop() {
					decide()
				}
				b.ReportMetric(first.Seconds()*1000, "first-ms")
			})
		}
	}
}
