package console_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/events"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/gatewaytest"
)

// A crowd is a site with many families, of which five have a doubt.
type crowd struct {
	*site
	keys               atomic.Int64
	ledgerID, template string
	// pages has each page's path, by its name.
	pages map[string]string
}

// newCrowd calls each of first before it adds the families.
func newCrowd(t testing.TB, sessions, actionsEach int, first ...func(*crowd)) *crowd {
	c, cluster := &crowd{template: api.NewID("tpl"), pages: map[string]string{}}, gatewaytest.NewScratchCluster(t)
	cluster.Catalog.Etcd.KV = counted{cluster.Catalog.Etcd.KV, &c.keys}
	gatewaytest.Check(cluster.Catalog.BuildIndex(t.Context()))
	c.site = newSite(t, cluster, api.DefaultProject)
	c.ledgerID = must(c.Catalog.FindLedger(t.Context(), c.project, api.DefaultLedger)).ID
	for _, add := range first {
		add(c)
	}
	many(sessions-5, func() { c.family(actionsEach, api.ActionDone) })
	var last *catalog.Session
	for range 5 {
		last = c.family(1, api.ActionInDoubt)
	}
	busy := c.family(actionsEach, api.ActionDone)
	gatewaytest.Check(events.Log{Catalog: c.Catalog}.Order(t.Context()))
	maps.Copy(c.pages, map[string]string{
		"inbox": "", "sessions": "sessions", "suspended": "sessions?state=suspended", "session": "sessions/" + last.ID,
		"egress": "sessions/" + last.ID + "/egress", "lineages": "lineages", "lineage": "lineages/" + busy.ID, "fleet": "fleet", "events": "fleet/events",
	})
	return c
}

func many(n int, do func()) {
	var all errgroup.Group
	all.SetLimit(16)
	for range n {
		all.Go(func() error { do(); return nil })
	}
	gatewaytest.Check(all.Wait())
}

func (c *crowd) session(family, checkpoint string) *catalog.Session {
	return must(c.Catalog.Sessions.Create(c.t.Context(), &catalog.Session{
		Meta: c.Catalog.Sessions.NewMeta(c.project, api.Naming{}), TemplateID: c.template, CheckpointID: checkpoint,
		LedgerID: c.ledgerID, FamilyID: family, State: api.SessionSuspended,
	}, catalog.Request{}))
}

func (c *crowd) family(actions int, state api.ActionState) *catalog.Session {
	s := c.session(api.NewID("fam"), "")
	gatewaytest.Check(c.ledger.InventActions(c.t.Context(), s, actions, state))
	return s
}

func (c *crowd) checkpoint(of *catalog.Session, name string, automatic bool) *catalog.Checkpoint {
	return must(c.Catalog.Checkpoints.Create(c.t.Context(), &catalog.Checkpoint{
		Meta: c.Catalog.Checkpoints.NewMeta(c.project, api.Naming{Name: name}), CapturedFrom: of.ID, FamilyID: of.FamilyID, LedgerID: c.ledgerID, Automatic: automatic,
	}, catalog.Request{}))
}

// extremes adds one family with many forks, and one session with many actions, none of them archived.
func extremes(forks, actions int) func(*crowd) {
	return func(c *crowd) {
		root, busy := c.family(3, api.ActionDone), c.family(actions, api.ActionDone)
		ready := c.checkpoint(root, "", false)
		many(forks, func() { c.session(root.FamilyID, ready.ID) })
		c.pages["many-forks"], c.pages["many-actions"] = "lineages/"+root.ID, "lineages/"+busy.ID
		c.pages["many-actions-not-undone"] = "lineages/" + busy.ID + "?checkpoint=" + c.checkpoint(busy, "", false).ID
	}
}

func (c *crowd) keysFor(name string) int64 {
	c.get(c.pages[name])
	before := c.keys.Load()
	c.get(c.pages[name])
	return c.keys.Load() - before
}

func TestNoPageReadsMoreKeysAmongMoreSessions(t *testing.T) {
	small, large := newCrowd(t, 100, 5), newCrowd(t, 600, 5)
	if n := strings.Count(large.get(""), "It happened…"); n != 5 {
		t.Errorf("the inbox has %d doubts, want 5", n)
	}
	for name := range small.pages {
		if few, more := small.keysFor(name), large.keysFor(name); few == 0 || more > few {
			t.Errorf("%s read %d keys among 100 sessions, and %d among 600", name, few, more)
		}
	}
}

func TestWhatIsNotUndoneIsCountedWithoutReadingItAll(t *testing.T) {
	c := newCrowd(t, 5, 1)
	for actions, want := range map[int]string{50: "50 actions", 200: "up to 200 actions", 2000: "up to 2,000 actions"} {
		name := strconv.Itoa(actions)
		c.pages[name] = "checkpoints/" + c.checkpoint(c.family(actions, api.ActionDone), "", false).ID + "/rollback"
		if page := c.get(c.pages[name]); !strings.Contains(page, "will not undo "+want) {
			t.Errorf("it should say %q:\n%s", want, page)
		}
	}
	if few, more := c.keysFor("50"), c.keysFor("2000"); more > few {
		t.Errorf("it read %d keys for 50 actions, and %d for 2,000", few, more)
	}
}

func TestLineageOfAThousandForksIsAShortPage(t *testing.T) {
	c := newCrowd(t, 5, 1)
	root := c.family(3, api.ActionDone)
	ready := c.checkpoint(root, "", false)
	many(1000, func() { c.session(root.FamilyID, ready.ID) })
	page := c.get("lineages/" + root.ID + "?checkpoint=" + ready.ID)
	if rows := strings.Count(page, "<li "); rows != 6 || !strings.Contains(page, "1,000 forks") || strings.Count(page, "not undone<") != 3 {
		t.Errorf("it has %d rows:\n%s", rows, page)
	}
	if page := c.get("lineages/" + root.ID + "?page=40&group=" + ready.ID + "-suspended"); !strings.Contains(page, "976 to 1000") {
		t.Errorf("the last page of forks is:\n%s", page)
	}
}

// BenchmarkPages reports each page's median time with 10,000 sessions and 100,000
// actions, and its ratio to that with 100 of each. The two are loaded by turns.
// The pages named many- compare a family of 1,000 forks with one of 10, and a session of 50,000 actions with one of 50.
func BenchmarkPages(b *testing.B) {
	crowds := []*crowd{newCrowd(b, 100, 1, extremes(10, 50)), newCrowd(b, 10_000, 10, extremes(1000, 50_000))}
	for name := range api.Sorted(crowds[0].pages) {
		b.Run(name, func(b *testing.B) {
			var times [2][]time.Duration
			for b.Loop() {
				for i, c := range crowds {
					start := time.Now()
					c.get(c.pages[name])
					times[i] = append(times[i], time.Since(start))
				}
			}
			median := func(i int) float64 { return slices.Sorted(slices.Values(times[i]))[len(times[i])/2].Seconds() }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(1000*median(1), "ms")
			b.ReportMetric(median(1)/median(0), "ratio")
		})
	}
}
