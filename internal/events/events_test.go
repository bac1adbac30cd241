package events_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/backup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/events"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newLog(t *testing.T) events.Log {
	c, _ := catalogtest.New(t)
	return events.Log{Catalog: c}
}

// readAll follows every page of project p's log.
func readAll(t *testing.T, l events.Log, q events.Query) (all []api.Event, cursor string) {
	for q.Project = "p"; ; {
		page := must(l.Latest(t.Context(), q))
		all, q.Since = append(all, page.Items...), page.NextCursor
		if page.NextCursor == "" {
			return all, page.Cursor
		}
	}
}

func write(t *testing.T, l events.Log, count int, e catalog.Event) {
	e.Project = "p"
	for some := range slices.Chunk(make([]clientv3.Op, count), 100) {
		for i := range some {
			some[i] = e.Op(t.Context())
		}
		must(l.Catalog.Txn(t.Context(), nil, some...))
	}
	check(l.Order(t.Context()))
}

func wantLost(t *testing.T, l events.Log, cursor, words string) string {
	t.Helper()
	_, err := l.Latest(t.Context(), events.Query{Project: "p", Since: cursor})
	if !api.HasCode(err, api.CodeCursorLost) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want a lost cursor with %q", err, words)
	}
	return err.Error()[strings.LastIndex(err.Error(), " ")+1:]
}

func TestChangesWriteTheirEventsAndNoValues(t *testing.T) {
	l := newLog(t)
	c, hostd := l.Catalog, t.Context()
	ann := catalog.WithActor(hostd, "user:ann")
	s := must(c.Sessions.Create(ann, &catalog.Session{Meta: c.Sessions.NewMeta("p", api.Naming{Name: "s"}), State: api.SessionStarting}, catalog.Request{}))
	change := func(ctx context.Context, f func(*catalog.Session)) {
		must(c.Sessions.Update(ctx, "p", s.ID, func(s *catalog.Session) error { f(s); return nil }))
	}
	change(hostd, func(s *catalog.Session) { s.State = api.SessionRunning })
	change(hostd, func(s *catalog.Session) { s.ParentID = "bookkeeping" })
	change(ann, func(s *catalog.Session) { s.Labels = map[string]string{"k": "hunter2"} })
	change(hostd, func(s *catalog.Session) { s.State = api.SessionSuspending })
	change(hostd, func(s *catalog.Session) { s.State = api.SessionIdle })
	change(hostd, func(s *catalog.Session) {
		s.State, s.Error = api.SessionCrashed, catalog.ProblemOf(api.Errorf(api.CodeGuestFailed, "hunter2"))
	})
	change(ann, func(s *catalog.Session) { s.DeletedAt = time.Now() })
	check(c.Sessions.Delete(ann, "p", s.ID, nil))

	k := must(c.Checkpoints.Create(ann, &catalog.Checkpoint{Meta: c.Checkpoints.NewMeta("p", api.Naming{Name: "k"})}, catalog.Request{}))
	if _, err := c.Checkpoints.Create(ann, &catalog.Checkpoint{Meta: c.Checkpoints.NewMeta("p", api.Naming{Name: "k"})}, catalog.Request{}); err == nil {
		t.Fatal("a name was taken twice")
	}
	for _, at := range []time.Time{time.Now(), {}} {
		must(c.Checkpoints.Update(ann, "p", k.ID, func(k *catalog.Checkpoint) error { k.DeletedAt = at; return nil }))
	}
	for range 2 {
		check(c.Report(hostd, k.ID, catalog.Event{Type: "checkpoint.damaged", Project: "p"}))
	}
	check(c.Checkpoints.Delete(catalog.WithReason(hostd, "sweep"), "p", k.ID, nil))

	all, _ := readAll(t, l, events.Query{})
	var got []string
	for _, e := range all {
		got = append(got, e.Type+" "+e.Actor)
	}
	want := []string{
		"session.created user:ann", "session.running user:ann", "session.updated user:ann", "session.idle hostd:idle", "session.crashed hostd:crash",
		"session.deleted user:ann", "checkpoint.created user:ann", "checkpoint.deleted user:ann", "checkpoint.undeleted user:ann",
		"checkpoint.damaged hostd", "checkpoint.purged hostd:sweep",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if text := string(must(json.Marshal(all))); strings.Contains(text, "hunter2") || !strings.Contains(text, `"changed":"labels"`) {
		t.Errorf("the events should name what changed, and hold no value: %s", text)
	}
}

func TestRacingReadersSeeEveryEventOnceInTheOrderOfCommits(t *testing.T) {
	l := newLog(t)
	const writers, each = 4, 25
	var revisions sync.Map
	var all sync.WaitGroup
	for w := range writers {
		all.Go(func() {
			// Keys that are made first and committed last sort the wrong way round.
			var ops []clientv3.Op
			for i := range each {
				ops = append(ops, catalog.Event{Type: "policy.created", Project: "p", ObjectID: fmt.Sprint(w, "/", i)}.Op(t.Context()))
			}
			for i, op := range slices.Backward(ops) {
				revisions.Store(fmt.Sprint(w, "/", i), must(l.Catalog.Txn(t.Context(), nil, op)).Header.Revision)
			}
		})
	}
	seen := make([][]api.Event, 3)
	for r := range seen {
		all.Go(func() {
			for cursor := ""; len(seen[r]) < writers*each; {
				page := must(l.Latest(t.Context(), events.Query{Project: "p", Since: cursor, Limit: 7}))
				seen[r], cursor = append(seen[r], page.Items...), page.Cursor
			}
		})
	}
	all.Wait()
	for _, found := range seen {
		var last int64
		for _, e := range found {
			revision, _ := revisions.Load(e.ObjectID)
			if revision.(int64) <= last {
				t.Fatalf("the event of revision %d follows that of %d", revision, last)
			}
			last = revision.(int64)
		}
	}
	_, revision, _ := l.Catalog.Identity(t.Context())
	must(l.Catalog.Etcd.Compact(t.Context(), revision))
	if rest, _ := readAll(t, l, events.Query{Since: seen[0][9].Cursor}); len(rest) != writers*each-10 {
		t.Errorf("after a compaction, %d events follow the tenth", len(rest))
	}
}

func TestTrimmingKeepsWhatAWebhookNeedsAndTellsAReaderWhoFellBehind(t *testing.T) {
	l := newLog(t)
	c, bounds := l.Catalog, events.Bounds{Retention: time.Hour, Capacity: 10, Backlog: 30}
	w := must(c.Webhooks.Create(t.Context(), &catalog.Webhook{Meta: c.Webhooks.NewMeta("p", api.Naming{})}, catalog.Request{}))
	_, early := readAll(t, l, events.Query{})
	write(t, l, 49, catalog.Event{Type: "policy.created"})
	keeps := func(want int, now time.Time) {
		t.Helper()
		check(l.Trim(t.Context(), bounds, now))
		if all, _ := readAll(t, l, events.Query{}); len(all) != want {
			t.Errorf("the log has %d events, want %d", len(all), want)
		}
	}
	pass := func(number int64) {
		must(c.Webhooks.Update(t.Context(), "p", w.ID, func(w *catalog.Webhook) error { w.Passed = number; return nil }))
	}
	later := time.Now().Add(2 * time.Hour)
	keeps(30, later)
	if rest, _ := readAll(t, l, events.Query{Since: wantLost(t, l, early, "the 19 events")}); len(rest) != 30 {
		t.Errorf("the cursor that the error gives leads to %d events", len(rest))
	}
	pass(35)
	keeps(15, later)
	pass(50)
	keeps(10, time.Now())
	keeps(0, later)
	wantLost(t, l, early, "the 49 events")
}

func TestAGuestCannotFloodTheLog(t *testing.T) {
	l := newLog(t)
	write(t, l, events.GuestAllowance+50, catalog.Event{Type: "action.in_doubt", Actor: catalog.ActorGuest + "a", SessionID: "a"})
	write(t, l, 1, catalog.Event{Type: "action.in_doubt", Actor: catalog.ActorGuest + "b", SessionID: "b"})
	write(t, l, 1, catalog.Event{Type: "action.resolved", Actor: "user:ann", SessionID: "a"})
	all, _ := readAll(t, l, events.Query{})
	var got []string
	for _, e := range all[events.GuestAllowance:] {
		got = append(got, e.Type+" "+e.SessionID)
	}
	if want := []string{"session.muted a", "action.in_doubt b", "action.resolved a"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARestoredLogKeepsOldCursorsAndRefusesThoseItUndid(t *testing.T) {
	c, key := catalogtest.New(t)
	l, path := events.Log{Catalog: c}, filepath.Join(t.TempDir(), "backup")
	write(t, l, 3, catalog.Event{Type: "policy.created"})
	_, kept := readAll(t, l, events.Query{})
	file := must(os.Create(path))
	check(backup.Write(t.Context(), c, file))
	check(file.Close())
	write(t, l, 1, catalog.Event{Type: "policy.updated"})
	_, undone := readAll(t, l, events.Query{})

	must(c.Etcd.Delete(t.Context(), "/cairn/", clientv3.WithPrefix()))
	must(backup.Restore(t.Context(), c, key, path))
	write(t, l, 2, catalog.Event{Type: "policy.deleted"})
	for _, cursor := range []string{kept, wantLost(t, l, undone, "a backup was restored")} {
		if rest, _ := readAll(t, l, events.Query{Since: cursor}); len(rest) != 2 {
			t.Errorf("the cursor %s leads to %v", cursor, rest)
		}
	}
	if page := must(l.Latest(t.Context(), events.Query{Types: []string{"cluster.restored", "quarantine.*"}})); len(page.Items) != 2 {
		t.Errorf("the cluster's log has %v", page.Items)
	}
}

func TestSinceTakesATime(t *testing.T) {
	l := newLog(t)
	for i := range 5 {
		write(t, l, 1, catalog.Event{Type: "policy.created", ObjectID: strconv.Itoa(i)})
	}
	all, _ := readAll(t, l, events.Query{})
	if rest, _ := readAll(t, l, events.Query{Since: all[3].At.Format(time.RFC3339Nano)}); len(rest) != 2 || rest[0].ObjectID != "3" {
		t.Errorf("got %v", rest)
	}
}

// fullKV refuses puts as etcd does at its quota, which for the first is after committing it.
type fullKV struct {
	clientv3.KV
	commits bool
}

type fullTxn struct {
	clientv3.Txn
	puts, commits bool
}

func (f fullKV) Txn(ctx context.Context) clientv3.Txn {
	return &fullTxn{Txn: f.KV.Txn(ctx), commits: f.commits}
}

func (f *fullTxn) If(when ...clientv3.Cmp) clientv3.Txn { f.Txn.If(when...); return f }
func (f *fullTxn) Else(ops ...clientv3.Op) clientv3.Txn { f.Txn.Else(ops...); return f }
func (f *fullTxn) Then(ops ...clientv3.Op) clientv3.Txn {
	f.puts = slices.ContainsFunc(ops, clientv3.Op.IsPut)
	f.Txn.Then(ops...)
	return f
}

func (f *fullTxn) Commit() (*clientv3.TxnResponse, error) {
	if !f.puts {
		return f.Txn.Commit()
	}
	if f.commits {
		must(f.Txn.Commit())
	}
	return nil, rpctypes.ErrNoSpace
}

func TestAFullEtcdCanStillDeleteAndBeRead(t *testing.T) {
	l := newLog(t)
	c, roomy := l.Catalog, l.Catalog.Etcd.KV
	for _, commits := range []bool{false, true} {
		c.Etcd.KV = roomy
		p := must(c.Policies.Create(t.Context(), &catalog.Policy{Meta: c.Policies.NewMeta("p", api.Naming{})}, catalog.Request{}))
		c.Etcd.KV = fullKV{roomy, commits}
		check(c.Policies.Delete(t.Context(), "p", p.ID, nil))
		if _, err := c.Policies.Get(t.Context(), "p", p.ID); !api.HasCode(err, api.CodeNotFound) {
			t.Errorf("the policy is still there: %v", err)
		}
		readAll(t, l, events.Query{})
		check(l.Trim(t.Context(), events.Bounds{}, time.Now()))
	}
}

func TestTheGuideHasEveryType(t *testing.T) {
	guide := string(must(os.ReadFile("../../docs/guides/events.md")))
	for _, eventType := range slices.Concat(api.ProjectEventTypes, api.ClusterEventTypes) {
		if !strings.Contains(guide, "`"+eventType+"`") {
			t.Errorf("the guide lacks %s", eventType)
		}
	}
}
