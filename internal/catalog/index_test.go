package catalog_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func indexedCatalog(t testing.TB) *catalog.Catalog {
	c, _ := catalogtest.New(t)
	succeed(t, c.BuildIndex(t.Context()))
	return c
}

// inBackground runs work until the test ends.
func inBackground(t *testing.T, work func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() {
		if err := work(t.Context()); t.Context().Err() == nil {
			t.Errorf("it stopped early: %v", err)
		}
	})
	t.Cleanup(running.Wait)
}

func sessionOn(c *catalog.Catalog, hostID string) *catalog.Session {
	s := new(catalog.Session)
	s.Meta, s.HostID, s.State = c.Sessions.NewMeta("p", api.Naming{}), hostID, api.SessionRunning
	return s
}

func addSession(t *testing.T, c *catalog.Catalog, hostID string) *catalog.Session {
	return testhost.Must(c.Sessions.Create(t.Context(), sessionOn(c, hostID), catalog.Request{}))(t)
}

func changeSession(t *testing.T, c *catalog.Catalog, s *catalog.Session, change func(*catalog.Session)) {
	t.Helper()
	testhost.Must(c.Sessions.Update(t.Context(), s.Project, s.ID, func(s *catalog.Session) error { change(s); return nil }))(t)
}

// putAsReleased writes a record as 0.1.0 does, with no entries.
func putAsReleased[T any, P catalog.Record[T]](t *testing.T, c *catalog.Catalog, table *catalog.Table[T, P], record P) {
	key := table.Key(record.Metadata().Project, record.Metadata().ID)
	testhost.Must(c.Etcd.Put(t.Context(), key, testhost.Must(catalog.Encode(record))(t)))(t)
}

func selected[T any, P catalog.Record[T]](t *testing.T, table *catalog.Table[T, P], q catalog.Query) (ids []string) {
	t.Helper()
	for record, err := range table.Select(t.Context(), q, nil) {
		succeed(t, err)
		ids = append(ids, record.Metadata().ID)
	}
	return ids
}

func wantSessions(t *testing.T, c *catalog.Catalog, q catalog.Query, want ...string) {
	t.Helper()
	if got := selected(t, c.Sessions, q); !slices.Equal(got, want) {
		t.Errorf("%+v selects %v, want %v", q, got, want)
	}
}

// keysWith returns every key in etcd that has text in it or in its value.
func keysWith(t *testing.T, c *catalog.Catalog, text string) (keys []string) {
	for _, kv := range testhost.Must(c.Etcd.Get(t.Context(), "/", clientv3.WithPrefix()))(t).Kvs {
		if strings.Contains(string(kv.Key)+string(kv.Value), text) && !strings.HasPrefix(string(kv.Key), catalog.NewEventPrefix) {
			keys = append(keys, string(kv.Key))
		}
	}
	return keys
}

func TestEveryLabelCanBeReplacedAtOnce(t *testing.T) {
	c := indexedCatalog(t)
	s := addSession(t, c, "a")
	labels := func(value string) map[string]string {
		all := map[string]string{}
		for i := range api.MaxLabels {
			all[fmt.Sprint("team/", i)] = strings.Repeat(value, 1024/len(value))
		}
		return all
	}
	changeSession(t, c, s, func(s *catalog.Session) { s.Labels = labels("../\x00") })
	changeSession(t, c, s, func(s *catalog.Session) { s.Labels, s.Name, s.HostID = labels("é/="), "renamed", "b" })
	for key, value := range labels("é/=") {
		wantSessions(t, c, catalog.Query{Project: "p", Labels: map[string]string{key: value}}, s.ID)
	}
	succeed(t, c.Sessions.Delete(t.Context(), "p", s.ID, nil))
	if left := keysWith(t, c, s.ID); left != nil {
		t.Errorf("it left %q", left)
	}
}

func TestHostsThatStartTogetherBuildTheIndexOfAReleasedCluster(t *testing.T) {
	c, _ := catalogtest.New(t)
	var ids []string
	for range 50 {
		s := sessionOn(c, "a")
		putAsReleased(t, c, c.Sessions, s)
		ids = append(ids, s.ID)
	}
	slices.Sort(ids)
	wantSessions(t, c, catalog.Query{HostID: "a"}, ids...)

	var hosts sync.WaitGroup
	for range 3 {
		hosts.Go(func() {
			if err := catalog.New(c.Etcd).BuildIndex(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	hosts.Wait()
	if entries := keysWith(t, c, "/host=a/"); len(entries) != len(ids) {
		t.Errorf("the host has %d entries, want %d", len(entries), len(ids))
	}
	wantSessions(t, c, catalog.Query{HostID: "a"}, ids...)
}

func TestIndexCatchesUpWithAnOlderHost(t *testing.T) {
	for _, compacted := range []bool{false, true} {
		t.Run(fmt.Sprint("compacted=", compacted), func(t *testing.T) {
			c := indexedCatalog(t)
			moved, deleted := addSession(t, c, "a"), addSession(t, c, "a")
			moved.HostID = "b"
			putAsReleased(t, c, c.Sessions, moved)
			last := testhost.Must(c.Etcd.Delete(t.Context(), c.Sessions.Key("p", deleted.ID)))(t)
			wantSessions(t, c, catalog.Query{HostID: "a"}) // its entries are stale

			if compacted {
				testhost.Must(c.Etcd.Compact(t.Context(), last.Header.Revision))(t)
			}
			succeed(t, c.BuildIndex(t.Context()))
			wantSessions(t, c, catalog.Query{HostID: "b"}, moved.ID)
			if stale := keysWith(t, c, "/host=a/"); stale != nil {
				t.Errorf("it left %q", stale)
			}
		})
	}
}

// watchHost returns the IDs that a host is told of.
func watchHost(t *testing.T, c *catalog.Catalog, hostID string) (expect func(what string, s *catalog.Session)) {
	heard := make(chan string, 100)
	inBackground(t, func(ctx context.Context) error {
		return c.WatchHost(ctx, hostID, func(project, id string) { heard <- project + "/" + id }, func() error { heard <- "gap"; return nil })
	})
	next := func(what, want string) {
		t.Helper()
		testhost.Eventually(t, what, func() bool { return len(heard) > 0 })
		if got := <-heard; got != want {
			t.Fatalf("%s: host %s heard of %s, want %s", what, hostID, got, want)
		}
	}
	next("the watch begins", "gap")
	return func(what string, s *catalog.Session) { t.Helper(); next(what, s.Project+"/"+s.ID) }
}

func TestHostHearsOnlyOfItsOwnSessions(t *testing.T) {
	c := indexedCatalog(t)
	expect := watchHost(t, c, "a")
	other, own := addSession(t, c, "ab"), addSession(t, c, "a")
	expect("created", own)
	changeSession(t, c, other, func(s *catalog.Session) { s.Epoch++ })
	changeSession(t, c, own, func(s *catalog.Session) { s.Epoch++ })
	expect("written", own)
	changeSession(t, c, own, func(s *catalog.Session) { s.HostID = "ab" })
	expect("moved away", own)
	succeed(t, c.Sessions.Delete(t.Context(), "p", own.ID, nil))
	changeSession(t, c, other, func(s *catalog.Session) { s.HostID = "a" })
	expect("moved here", other)
	succeed(t, c.Sessions.Delete(t.Context(), "p", other.ID, nil))
	expect("deleted", other)
}

func TestHostHearsOfWhatAnOlderHostWrites(t *testing.T) {
	c := indexedCatalog(t)
	s := addSession(t, c, "old")
	inBackground(t, c.FollowIndex)
	expect := watchHost(t, c, "new")
	s.HostID = "new"
	putAsReleased(t, c, c.Sessions, s)
	expect("handed over", s)
	s.Epoch++
	putAsReleased(t, c, c.Sessions, s)
	expect("written", s)
	testhost.Must(c.Etcd.Delete(t.Context(), c.Sessions.Key("p", s.ID)))(t)
	expect("deleted", s)
}

// A transaction's size crosses etcd's limit somewhere among these.
func TestAnyNumberOfLabelsCanBeReplacedByEitherRelease(t *testing.T) {
	c := indexedCatalog(t)
	for count := 58; count <= api.MaxLabels; count++ {
		s := addSession(t, c, "a")
		relabel := func(s *catalog.Session, value string) {
			s.Labels = map[string]string{}
			for i := range count {
				s.Labels[fmt.Sprint(i)] = value
			}
		}
		for _, value := range []string{"first", "second"} {
			changeSession(t, c, s, func(s *catalog.Session) { relabel(s, value) })
		}
		relabel(s, s.ID)
		putAsReleased(t, c, c.Sessions, s)
		succeed(t, c.BuildIndex(t.Context()))
		wantSessions(t, c, catalog.Query{Project: "p", Labels: map[string]string{"0": s.ID}}, s.ID)
	}
}

func TestACursorInTheOrderOfIDsIsThatOfTheRelease(t *testing.T) {
	c := indexedCatalog(t)
	ids := []string{addSession(t, c, "a").ID, addSession(t, c, "a").ID}
	slices.Sort(ids)
	released := base64.RawURLEncoding.EncodeToString([]byte(ids[0]))
	first := testhost.Must(c.Sessions.Page(t.Context(), catalog.Query{Project: "p"}, "", 1))(t)
	second := testhost.Must(c.Sessions.Page(t.Context(), catalog.Query{Project: "p"}, released, 1))(t)
	if first.NextCursor != released || len(second.Items) != 1 || second.Items[0].ID != ids[1] {
		t.Errorf("the first page gave the cursor %q, want %q, which led to %v", first.NextCursor, released, second.Items)
	}
}

// countedTxns counts the transactions that a catalog makes.
type countedTxns struct {
	clientv3.KV
	count *atomic.Int64
}

func (kv countedTxns) Txn(ctx context.Context) clientv3.Txn {
	kv.count.Add(1)
	return kv.KV.Txn(ctx)
}

func TestCatchingUpCostsNothingForThisReleasesWritesButSeesAnEditByHand(t *testing.T) {
	c := indexedCatalog(t)
	var calls atomic.Int64
	c.Etcd.KV = countedTxns{c.Etcd.KV, &calls}
	catchUp := func() int64 {
		calls.Store(0)
		succeed(t, c.BuildIndex(t.Context()))
		return calls.Load()
	}
	withNone, s := catchUp(), addSession(t, c, "a")
	changeSession(t, c, s, func(s *catalog.Session) { s.State = api.SessionIdle })
	if got := catchUp(); got != withNone {
		t.Errorf("it took %d calls, and %d with no writes", got, withNone)
	}
	key := c.Sessions.Key("p", s.ID)
	stored := string(testhost.Must(c.Etcd.Get(t.Context(), key))(t).Kvs[0].Value)
	testhost.Must(c.Etcd.Put(t.Context(), key, strings.Replace(stored, `"host_id":"a"`, `"host_id":"b"`, 1)))(t)
	catchUp()
	wantSessions(t, c, catalog.Query{HostID: "b"}, s.ID)
}
