package catalog_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

// countingKV notes the most keys that etcd has had to count for one read.
type countingKV struct {
	clientv3.KV
	most int64
}

func (kv *countingKV) Get(ctx context.Context, key string, opts ...clientv3.OpOption) (*clientv3.GetResponse, error) {
	resp, err := kv.KV.Get(ctx, key, opts...)
	if err == nil {
		kv.most = max(kv.most, resp.Count)
	}
	return resp, err
}

func TestPagesOfALongListAreCheapAndLoseNothing(t *testing.T) {
	c := indexedCatalog(t)
	ids := addCheckpoints(t, c, 0, 2500)
	slices.Reverse(ids)
	q := catalog.Query{Project: "p", NewestFirst: true}
	if got := selected(t, c.Checkpoints, q); !slices.Equal(got, ids) {
		t.Fatalf("got %d checkpoints, want %d in order", len(got), len(ids))
	}
	counter := &countingKV{KV: c.Etcd.KV}
	c.Etcd.KV = counter
	paged(t, c.Checkpoints, q, catalog.PageSize)
	if counter.most > 4*catalog.PageSize {
		t.Errorf("etcd counted %d keys for one page of a list that has been read before", counter.most)
	}
	for _, id := range ids[150:450] {
		succeed(t, c.Checkpoints.Delete(t.Context(), "p", id, nil))
	}
	ids = slices.Delete(ids, 150, 450)
	if got := paged(t, c.Checkpoints, q, 77); !slices.Equal(got, ids) {
		t.Errorf("after deletions, got %d checkpoints, want %d in order", len(got), len(ids))
	}
}

func paged[T any, P catalog.Record[T]](t *testing.T, table *catalog.Table[T, P], q catalog.Query, limit int) (ids []string) {
	for cursor, more := "", true; more; more = cursor != "" {
		page := testhost.Must(table.Page(t.Context(), q, cursor, limit))(t)
		if len(page.Items) > limit {
			t.Errorf("a page has %d items, and the limit is %d", len(page.Items), limit)
		}
		for _, record := range page.Items {
			ids = append(ids, record.Metadata().ID)
		}
		cursor = page.NextCursor
	}
	return ids
}

// dice makes records and queries from few values, so that they often match.
type dice struct{ *rand.Rand }

func (d dice) of(choices ...string) string { return choices[d.IntN(len(choices))] }
func (d dice) rarely() bool                { return d.IntN(5) == 0 }
func (d dice) time() time.Time             { return time.Unix(1e9, int64(d.IntN(12))).UTC() }

func (d dice) labels() map[string]string {
	labels := map[string]string{}
	for range d.IntN(3) {
		labels[d.of("k", "k/a")] = d.of("", "a", "a/b")
	}
	return labels
}

func (d dice) query() (q catalog.Query) {
	maybe := func(choices ...string) string {
		if d.rarely() {
			return d.of(choices...)
		}
		return ""
	}
	q = catalog.Query{Project: d.of("p", "p", "p2", ""), TemplateID: maybe("t", "u"), FamilyID: maybe("f", "g"), Trash: catalog.Trash(d.IntN(3)), NewestFirst: d.rarely()}
	q.HostID, q.State, q.SessionID = maybe("a", "ab"), maybe("running", "idle"), maybe("s", "s2")
	if d.rarely() {
		q.Labels = d.labels()
	}
	for _, bound := range []*time.Time{&q.Since, &q.Until} {
		if d.rarely() {
			*bound = d.time()
		}
	}
	return q
}

// checkQueries writes records as hosts of both releases do, and compares queries with a filter over a scan.
func checkQueries[T any, P catalog.Record[T]](t *testing.T, d dice, c *catalog.Catalog, table *catalog.Table[T, P], fill func(P), fields func(P) [5]string) {
	churn := func(released func() bool) {
		for range 60 {
			var all []P
			for record, err := range table.All(t.Context(), "") {
				succeed(t, err)
				all = append(all, record)
			}
			record, isNew := P(new(T)), len(all) == 0 || d.IntN(2) == 0
			if isNew {
				meta := record.Metadata()
				meta.ID, meta.Project, meta.CreatedAt = api.DeriveID("obj", fmt.Sprint(d.Int())), d.of("p", "p2"), d.time()
			} else {
				record = all[d.IntN(len(all))]
			}
			project, id := record.Metadata().Project, record.Metadata().ID
			change := func(record P) error {
				fill(record)
				record.Metadata().Labels, record.Metadata().DeletedAt = d.labels(), time.Time{}
				if d.rarely() {
					record.Metadata().DeletedAt = d.time()
				}
				return nil
			}
			succeed(t, change(record))
			switch old, remove := released(), !isNew && d.rarely(); {
			case old && remove:
				testhost.Must(c.Etcd.Delete(t.Context(), table.Key(project, id)))(t)
			case old:
				putAsReleased(t, c, table, record)
			case remove:
				succeed(t, table.Delete(t.Context(), project, id, nil))
			case isNew:
				testhost.Must(table.Create(t.Context(), record, catalog.Request{}))(t)
			default:
				testhost.Must(table.Update(t.Context(), project, id, change))(t)
			}
		}
	}
	compare := func(when string) {
		var all []P
		for _, kv := range testhost.Must(c.Etcd.Get(t.Context(), table.Prefix(), clientv3.WithPrefix()))(t).Kvs {
			all = append(all, testhost.Must(table.Parse(kv))(t))
		}
		for range 200 {
			q := d.query()
			want := filter(all, q, fields)
			if got, pages := selected(t, table, q), paged(t, table, q, 1+d.IntN(9)); !slices.Equal(got, want) || !slices.Equal(pages, want) {
				t.Fatalf("%s, %+v selects\n%v, and in pages\n%v, want\n%v", when, q, got, pages, want)
			}
		}
	}
	either := func() bool { return d.IntN(2) == 0 }
	churn(either)
	compare("with no index")
	succeed(t, c.BuildIndex(t.Context()))
	churn(func() bool { return false })
	compare("once it is built")
	churn(either)
	succeed(t, c.BuildIndex(t.Context()))
	compare("once it has caught up")

	kept := keysWith(t, c, "/cairn/index/")
	testhost.Must(c.Etcd.Delete(t.Context(), "/cairn/index/", clientv3.WithPrefix()))(t)
	testhost.Must(c.Etcd.Delete(t.Context(), "/cairn/objects-indexed/", clientv3.WithPrefix()))(t)
	succeed(t, c.BuildIndex(t.Context()))
	if fresh := keysWith(t, c, "/cairn/index/"); !slices.Equal(kept, fresh) {
		t.Errorf("the index had %d entries, and a new one has %d", len(kept), len(fresh))
	}
}

func filter[T any, P catalog.Record[T]](all []P, q catalog.Query, fields func(P) [5]string) (ids []string) {
	matches := slices.DeleteFunc(slices.Clone(all), func(record P) bool {
		meta := record.Metadata()
		for i, want := range []string{q.HostID, q.State, q.SessionID, q.TemplateID, q.FamilyID} {
			if want != "" && want != fields(record)[i] {
				return true
			}
		}
		labels := map[string]string{}
		maps.Copy(labels, meta.Labels)
		maps.Copy(labels, q.Labels)
		trashed := !meta.DeletedAt.IsZero()
		return !maps.Equal(labels, meta.Labels) || cmp.Or(q.Project, meta.Project) != meta.Project ||
			q.Trash == catalog.NoTrash && trashed || q.Trash == catalog.OnlyTrash && !trashed ||
			meta.CreatedAt.Before(q.Since) || !q.Until.IsZero() && !meta.CreatedAt.Before(q.Until)
	})
	if q.NewestFirst || q.State+q.TemplateID+q.FamilyID != "" || len(q.Labels) > 0 || !q.Since.IsZero() || !q.Until.IsZero() {
		slices.SortStableFunc(matches, func(a, b P) int { return b.Metadata().CreatedAt.Compare(a.Metadata().CreatedAt) })
	}
	for _, record := range matches {
		ids = append(ids, record.Metadata().ID)
	}
	return ids
}

func TestEveryQueryEqualsAFilterOverAScan(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("sessions, seed ", seed), func(t *testing.T) {
			c, _ := catalogtest.New(t)
			d := dice{rand.New(rand.NewPCG(seed, 0))}
			checkQueries(t, d, c, c.Sessions, func(s *catalog.Session) {
				s.HostID, s.State = d.of("a", "ab", ""), api.SessionState(d.of("running", "idle"))
				s.TemplateID, s.FamilyID = d.of("t", "u"), d.of("f", "g")
			}, func(s *catalog.Session) [5]string {
				return [5]string{s.HostID, string(s.State), "", s.TemplateID, s.FamilyID}
			})
		})
		t.Run(fmt.Sprint("checkpoints, seed ", seed), func(t *testing.T) {
			c, _ := catalogtest.New(t)
			d := dice{rand.New(rand.NewPCG(seed, 1))}
			checkQueries(t, d, c, c.Checkpoints, func(c *catalog.Checkpoint) {
				c.CapturedFrom, c.TemplateID, c.FamilyID = d.of("s", "s2"), d.of("t", "u"), d.of("f", "g")
			}, func(c *catalog.Checkpoint) [5]string {
				return [5]string{"", "", c.CapturedFrom, c.TemplateID, c.FamilyID}
			})
		})
	}
}
