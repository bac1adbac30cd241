package gc

import (
	"strings"
	"sync"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const mebibyte = 1 << 20

// host shares only etcd and the store with any other.
func (c *cluster) host() *catalog.Catalog {
	host := catalog.New(c.Etcd)
	host.MeasureIn(c.process())
	return host
}

func (c *cluster) limit(name string, mib int64) {
	testhost.Must(c.UpdateProject(c.t.Context(), name, api.ProjectUpdate{MaxStorageMiB: &mib}))(c.t)
}

func (c *cluster) wantStored(host *catalog.Catalog, name string, mib int64) {
	c.t.Helper()
	p := host.WithStorage(c.t.Context(), testhost.Must(host.Project(c.t.Context(), name))(c.t))
	if p.Usage.StorageMiB != mib || p.StorageError != "" {
		c.t.Fatalf("want %d MiB stored: %+v", mib, p)
	}
}

func wantOverQuota(t *testing.T, err error, figures string) {
	t.Helper()
	if !api.HasCode(err, api.CodeQuota) || !strings.Contains(err.Error(), figures) {
		t.Fatalf("want a refusal with %q, got %v", figures, err)
	}
}

func TestSharedDataCountsOnceInEachProject(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	host, writer, data := c.host(), c.process(), string(random(1, 3*mebibyte))
	neighbour := project + "-2"
	c.limit(project, 100)
	c.limit(neighbour, 100)
	short := testhost.Must(writer.Put(ctx, strings.NewReader(data[:2*mebibyte])))(t)
	long := testhost.Must(writer.Put(ctx, strings.NewReader(data)))(t)
	testhost.Must(c.checkpoint(ctx, short, ""))(t)
	longer := testhost.Must(c.checkpoint(ctx, long, ""))(t)
	c.wantStored(host, project, 3)
	c.wantStored(host, neighbour, 0)

	check(t, c.SaveUpload(ctx, neighbour, "sum", long))
	c.wantStored(host, project, 3)
	c.wantStored(host, neighbour, 3)
	check(t, c.purge(ctx, longer))
	c.wantStored(host, project, 2)
	c.wantStored(host, neighbour, 3)
}

func TestCompactionLeavesAProjectsStorageAsItWas(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	writer, data := c.process(), string(random(1, 4*mebibyte))
	c.limit(project, 100)
	testhost.Must(writer.Put(ctx, strings.NewReader(data)))(t)
	testhost.Must(c.checkpoint(ctx, testhost.Must(writer.Put(ctx, strings.NewReader(data[:mebibyte])))(t), ""))(t)
	c.wantStored(c.host(), project, 1)
	if report := testhost.Must(c.gc(api.GCRequest{}))(t); report.CompactedPacks == 0 {
		t.Fatalf("nothing was compacted: %+v", report)
	}
	c.wantStored(c.host(), project, 1)
}

func TestEveryHostSeesACaptureAndAPurgeAtOnce(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	hosts := []*catalog.Catalog{c.host(), c.host()}
	checkAll := func() []error {
		errs := make([]error, 8)
		var all sync.WaitGroup
		for i := range errs {
			all.Go(func() { errs[i] = hosts[i%2].CheckStorage(ctx, project, "no") })
		}
		all.Wait()
		return errs
	}
	c.limit(project, 3)
	c.keep(random(1, mebibyte))
	for round := range uint64(3) {
		for _, err := range checkAll() {
			check(t, err)
		}
		last := c.keep(random(2+round, 3*mebibyte))
		testhost.Must(c.Checkpoints.Update(ctx, project, last.ID, func(trashed *catalog.Checkpoint) error {
			trashed.DeletedAt = trashed.CreatedAt
			return nil
		}))(t)
		for _, err := range checkAll() {
			wantOverQuota(t, err, "stores 4 MiB, and its quota is 3 MiB")
		}
		check(t, c.purge(ctx, last))
	}
}

func TestAFullProjectGetsNoNewSessionButItsRetryIsAnswered(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	host, image := c.host(), c.put(random(1, 2*mebibyte))
	create := func(key string) (*catalog.Session, error) {
		s := &catalog.Session{Meta: c.Sessions.NewMeta(project, api.Naming{})}
		s.Snapshot.Disk = image
		return host.CreateSession(ctx, s, catalog.Request{Key: key, Digest: "same"})
	}
	c.limit(project, 1)
	first := testhost.Must(create("first"))(t)
	if again := testhost.Must(create("first"))(t); again.ID != first.ID {
		t.Errorf("the retry made %s, after %s", again.ID, first.ID)
	}
	_, err := create("second")
	wantOverQuota(t, err, "no new session")
	_, err = host.CreateTemplate(ctx, &catalog.Template{Meta: c.Templates.NewMeta(project, api.Naming{})}, catalog.Request{})
	wantOverQuota(t, err, "no new template")
	testhost.Must(host.CreateLiveFork(ctx, &catalog.Session{Meta: c.Sessions.NewMeta(project, api.Naming{})}, catalog.Request{}))(t)
}

func TestStorageQuotaOutlivesChangesToTheOthers(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	c.limit(project, 7)
	// This is how release 0.1.0 sets a quota.
	check(t, c.Save(ctx, "quotas/"+project, map[string]int{"sessions": 2, "memory_mib": 0}))
	p := testhost.Must(c.UpdateProject(ctx, project, api.ProjectUpdate{MaxMemoryMiB: new(int64(512))}))(t)
	if p.Quota != (api.Resources{Sessions: 2, MemoryMiB: 512, StorageMiB: 7}) {
		t.Errorf("the quota is %+v", p.Quota)
	}
}

func TestAProjectWithNoStorageQuotaIsNotCounted(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	host := c.host()
	c.keep(random(1, 2*mebibyte))
	c.limit(project, 1)
	check(t, host.CountStorage(ctx))
	if used, _ := host.CountedStorage(project); used < 2*mebibyte || used > 2*mebibyte+store.ChunkSize*4 {
		t.Errorf("2 MiB were counted as %d bytes", used)
	}
	c.limit(project, 0)
	check(t, host.CountStorage(ctx))
	check(t, host.CheckStorage(ctx, project, "no"))
	c.wantStored(host, project, 0)
	if used, counted := host.CountedStorage(project); counted {
		t.Errorf("it was counted, as %d bytes", used)
	}
}
