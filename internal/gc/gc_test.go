package gc

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func (c *cluster) packs() []string {
	return testhost.Must(filepath.Glob(c.dir + "/packs/*"))(c.t)
}

func (c *cluster) wantRefusal(req api.GCRequest, code api.Code, words string) {
	c.t.Helper()
	before := len(c.packs())
	if _, err := c.gc(req); !api.HasCode(err, code) || !strings.Contains(err.Error(), words) || len(c.packs()) != before {
		c.t.Fatalf("got %v, and %d of %d packs are left; want %s naming %q", err, len(c.packs()), before, code, words)
	}
}

func (c *cluster) wantDeleted(req api.GCRequest, want int) api.GCReport {
	c.t.Helper()
	report := testhost.Must(c.gc(req))(c.t)
	if report.DeletedPacks != want {
		c.t.Fatalf("got %+v, want %d packs deleted", report, want)
	}
	return report
}

// at runs actions at a collection's failpoints, until the test ends.
func at(t *testing.T, actions map[string]func()) {
	t.Cleanup(failpoint.Set(func(_ context.Context, name string) {
		if action := actions[name]; action != nil {
			action()
		}
	}))
}

func TestEveryKindOfRootIsKept(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	var seed uint64
	image := func() store.Image { seed++; return c.put(random(seed, 100)) }
	snapshot := func() (s snapshot.Snapshot) {
		s.Memory, s.Disk, s.State, s.WorkingSet = image(), image(), image(), image()
		return s
	}
	trashed := &catalog.Checkpoint{Meta: c.Checkpoints.NewMeta("other", api.Naming{}), Snapshot: snapshot()}
	trashed.DeletedAt = time.Now()
	testhost.Must(c.Checkpoints.Create(ctx, trashed, catalog.Request{}))(t)
	template := &catalog.Template{Meta: c.Templates.NewMeta(project, api.Naming{}), Snapshot: new(snapshot())}
	testhost.Must(c.Templates.Create(ctx, template, catalog.Request{}))(t)
	session := &catalog.Session{Meta: c.Sessions.NewMeta(project, api.Naming{}), Snapshot: snapshot()}
	testhost.Must(c.Sessions.Create(ctx, session, catalog.Request{}))(t)
	check(t, c.SaveUpload(ctx, project, "sum", image()))
	body := testhost.Must(catalog.Encode(map[string]store.Image{"image": image()}))(t)
	testhost.Must(c.Etcd.Put(ctx, ledger.Bodies.Prefix+"answer", body))(t)
	image()

	c.wantDeleted(api.GCRequest{DryRun: true}, 1)
	c.wantDeleted(api.GCRequest{}, 1)
	check(t, c.ExpireUploads(ctx, time.Now().Add(catalog.UploadRetention-time.Hour)))
	c.wantDeleted(api.GCRequest{}, 0)
	check(t, c.ExpireUploads(ctx, time.Now().Add(catalog.UploadRetention)))
	c.wantDeleted(api.GCRequest{}, 1)
	if len(c.packs()) != 13 {
		t.Errorf("%d packs are left", len(c.packs()))
	}
}

func TestEveryResultOfABuildStepIsKeptUntilItExpires(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	for seed := range uint64(2) {
		check(t, c.SaveStep(ctx, project, "key", c.put(random(seed, 100))))
	}
	check(t, c.ExpireUploads(ctx, time.Now().Add(catalog.UploadRetention-time.Hour)))
	c.wantDeleted(api.GCRequest{}, 0)
	own, others := testhost.Must(c.UseSteps(ctx, project, "key"))(t), testhost.Must(c.UseSteps(ctx, "other", "key"))(t)
	if len(own) != 2 || len(others) != 0 {
		t.Errorf("the project has %d results, and another has %d", len(own), len(others))
	}
	check(t, c.ExpireUploads(ctx, time.Now().Add(catalog.UploadRetention)))
	c.wantDeleted(api.GCRequest{}, 2)
}

// The image passes from an old operation to a young one, through a record that is gone when the barrier ends.
func TestRootThatComesAndGoesDuringTheWaitIsKept(t *testing.T) {
	c, ctx, data := newCluster(t), t.Context(), random(1, 100)
	im := c.put(data)
	var unpinOld func()
	at(t, map[string]func(){
		PointMarked: func() { unpinOld = testhost.Must(c.Pin(ctx, "old"))(t) },
		PointBarrier: func() {
			fleeting := testhost.Must(c.checkpoint(ctx, im, sum(data)))(t)
			testhost.Must(c.Pin(ctx, "young"))(t)
			check(t, c.purge(ctx, fleeting))
			unpinOld()
		},
		PointSettled: func() { testhost.Must(c.checkpoint(ctx, im, sum(data)))(t) },
	})
	c.wantDeleted(api.GCRequest{}, 0)
	c.wantAllWhole()
}

func TestRootThatIsPurgedJustAfterTheBarrierIsKept(t *testing.T) {
	c, ctx, data := newCluster(t), t.Context(), random(1, 100)
	im := c.put(data)
	var source *catalog.Checkpoint
	at(t, map[string]func(){
		PointMarked:  func() { source = testhost.Must(c.checkpoint(ctx, im, sum(data)))(t) },
		PointBarrier: func() { check(t, c.purge(ctx, source)) },
		PointSettled: func() { testhost.Must(c.checkpoint(ctx, im, sum(data)))(t) },
	})
	c.wantDeleted(api.GCRequest{}, 0)
	c.wantAllWhole()
}

func TestPinHoldsOffDeletionAndIsNamed(t *testing.T) {
	c := newCluster(t)
	c.put(random(1, 100))
	undo := failpoint.Set(func(ctx context.Context, name string) {
		if name == store.PointCondemning {
			testhost.Must(c.Pin(ctx, "hst-slow"))(t)
		}
	})
	c.wantRefusal(api.GCRequest{Wait: "1s"}, api.CodeInUse, "hst-slow")
	undo()
	check(t, c.DropPins(t.Context(), "hst-slow"))
	c.wantDeleted(api.GCRequest{}, 1)
}

func TestNothingIsCollectedInQuarantine(t *testing.T) {
	c := newCluster(t)
	c.put(random(1, 100))
	check(t, c.collector().Ledger.SetQuarantine(t.Context(), true, "test"))
	c.wantRefusal(api.GCRequest{}, api.CodeWrongState, "quarantine")
	check(t, c.collector().Ledger.SetQuarantine(t.Context(), false, "test"))
	c.wantDeleted(api.GCRequest{}, 1)
}

func TestStoreAndClusterAreBoundToEachOther(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	c.put(random(1, 100))
	check(t, c.collector().Bind(ctx))

	astray := c.collector()
	astray.Store = testhost.Must(store.Open(t.TempDir()))(t)
	if err := astray.Bind(ctx); err == nil || !strings.Contains(err.Error(), "not the store of cluster "+c.id) {
		t.Errorf("another store: %v", err)
	}
	other := &cluster{t: t, id: api.NewID("clu"), dir: c.dir}
	other.Catalog = newCluster(t).Catalog
	check(t, other.Remove(ctx, bindingKey))
	if err := other.collector().Bind(ctx); err == nil || !strings.Contains(err.Error(), "belongs to cluster "+c.id) {
		t.Errorf("another cluster: %v", err)
	}
	other.wantRefusal(api.GCRequest{}, api.CodeWrongState, c.id)

	// Two clusters that start at one instant can both make a claim.
	check(t, c.process().Claim(ctx, other.id+".x"))
	c.wantRefusal(api.GCRequest{}, api.CodeWrongState, other.id)
	check(t, c.process().Disclaim(ctx, other.id+".x"))
	c.wantDeleted(api.GCRequest{}, 1)
}

func TestDamageStopsCollectionUnlessItIsWavedThrough(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	hint := c.put(random(1, 100))
	check(t, os.Remove(c.packs()[0]))
	hurt := c.keep(random(2, 100))
	lost := c.packs()[0]
	testhost.Must(c.Checkpoints.Update(ctx, project, hurt.ID, func(r *catalog.Checkpoint) error { r.Snapshot.WorkingSet = hint; return nil }))(t)
	c.wantDeleted(api.GCRequest{}, 0)

	check(t, os.Remove(lost))
	c.put(random(3, 100))
	c.wantRefusal(api.GCRequest{}, api.CodeDamaged, hurt.Name)
	if report := c.wantDeleted(api.GCRequest{DespiteDamage: true}, 1); len(report.Damaged) != 1 || !strings.Contains(report.Damaged[0], hurt.ID) {
		t.Errorf("got %+v", report)
	}
}

func TestCollectsInTheBackground(t *testing.T) {
	c := newCluster(t)
	c.keep(random(1, 100))
	c.put(random(2, 100))
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		c.collector().Job(20*time.Millisecond).Repeat(ctx, slog.Default())
	}()
	testhost.Eventually(t, "the garbage is gone", func() bool { return len(c.packs()) == 1 })
	stop()
	<-stopped
	c.wantAllWhole()
}

func TestHostThatLostItsPinRecordsNothing(t *testing.T) {
	c := newCluster(t)
	ctx, unpin, err := c.Pinned(t.Context(), "cut-off")
	check(t, err)
	defer unpin()
	check(t, c.SaveUpload(ctx, project, "early", c.put(random(1, 100))))
	im := c.put(random(2, 100))
	check(t, c.DropPins(ctx, "cut-off"))
	c.wantDeleted(api.GCRequest{}, 1)
	if err := c.SaveUpload(ctx, project, "late", im); !api.HasCode(err, api.CodeHostNotReady) {
		t.Errorf("got %v", err)
	}
}
