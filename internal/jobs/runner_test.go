package jobs_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/backup"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/jobs"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// A host has one job, which lasts until its context ends.
type host struct {
	t *testing.T
	// began has the context of each call of the job.
	began chan context.Context
	stop  func()
}

// start gives the host a lease that no test could wait out.
func start(t *testing.T, c *catalog.Catalog, id, job string) *host {
	h := &host{t: t, began: make(chan context.Context, 10)}
	ctx, cancel := context.WithCancel(t.Context())
	runner := jobs.Runner{Catalog: c, HostID: id, Lease: time.Hour, Log: slog.New(slog.DiscardHandler)}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		runner.Run(ctx, jobs.Every(time.Hour, job, func(ctx context.Context) error {
			h.began <- ctx
			<-ctx.Done()
			return nil
		}))
	}()
	h.stop = sync.OnceFunc(func() {
		cancel()
		testhost.Eventually(t, id+" has stopped", func() bool { return closed(stopped) })
	})
	t.Cleanup(h.stop)
	return h
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (h *host) elected() context.Context {
	h.t.Helper()
	testhost.Eventually(h.t, "the host runs its job", func() bool { return len(h.began) > 0 })
	return <-h.began
}

// standing waits for count keys, and returns their leases, oldest first.
func standing(t *testing.T, c *catalog.Catalog, count int) (leases []clientv3.LeaseID) {
	t.Helper()
	testhost.Eventually(t, "the hosts stand", func() bool {
		leases = nil
		oldestFirst := clientv3.WithSort(clientv3.SortByCreateRevision, clientv3.SortAscend)
		for _, kv := range testhost.Must(c.Etcd.Get(t.Context(), "/cairn/jobs/", clientv3.WithPrefix(), oldestFirst))(t).Kvs {
			leases = append(leases, clientv3.LeaseID(kv.Lease))
		}
		return len(leases) == count
	})
	return leases
}

func TestAJobHasOneRunnerAndPassesOnWhenThatStops(t *testing.T) {
	c, _ := catalogtest.New(t)
	a := start(t, c, "a", "sweep")
	a.elected()
	b := start(t, c, "b", "sweep")
	standing(t, c, 2)
	start(t, c, "c", "scrub").elected()
	if len(b.began) > 0 {
		t.Fatal("two hosts run one job")
	}
	a.stop()
	b.elected()
}

func TestAHostThatLosesTheElectionStopsAndStandsAgain(t *testing.T) {
	c, _ := catalogtest.New(t)
	a := start(t, c, "a", "sweep")
	running := a.elected()
	b := start(t, c, "b", "sweep")
	testhost.Must(c.Etcd.Revoke(t.Context(), standing(t, c, 2)[0]))(t)
	b.elected()
	testhost.Eventually(t, "the loser's job has stopped", func() bool { return running.Err() != nil })
	b.stop()
	a.elected()
}

func TestAFormerRunnerChangesNothing(t *testing.T) {
	c, key := catalogtest.New(t)
	actions := ledger.New(ledger.Config{Catalog: c, Key: key})
	// It stands for a host that was paused, and has not yet heard that it lost.
	unaware := context.WithoutCancel(start(t, c, "a", "sweep").elected())
	writes := map[string]func() error{
		"a value": func() error { return c.Save(unaware, "key", 1) },
		"a record": func() error {
			_, err := c.Policies.Create(unaware, &catalog.Policy{Meta: c.Policies.NewMeta("p", api.Naming{})}, catalog.Request{})
			return err
		},
		"a transaction": func() error {
			_, err := c.Txn(unaware, nil, clientv3.OpPut("/cairn/key", ""))
			return err
		},
		"the ledger": func() error { return actions.SetQuarantine(unaware, true, "test") },
	}
	for name, write := range writes {
		if err := write(); err != nil {
			t.Fatalf("%s, while elected: %v", name, err)
		}
	}
	value := 2
	if err := catalog.LoadOrSave(unaware, c, "key", &value); err != nil || value != 1 {
		t.Fatalf("a write whose own condition fails: got %d, %v", value, err)
	}

	testhost.Must(c.Etcd.Revoke(t.Context(), standing(t, c, 1)[0]))(t)
	for name, write := range writes {
		if err := write(); err == nil || !strings.Contains(err.Error(), "no longer runs the job") {
			t.Errorf("%s, after the loss: %v", name, err)
		}
	}
}

func TestAHostThatWasKilledDoesNotWaitForItsOldLease(t *testing.T) {
	c, _ := catalogtest.New(t)
	lease := testhost.Must(c.Etcd.Grant(t.Context(), 3600))(t).ID
	for _, key := range []string{"/cairn/jobs/sweep/old", "/cairn/jobs/scrub/old"} {
		testhost.Must(c.Etcd.Put(t.Context(), key, "a", clientv3.WithLease(lease)))(t)
	}
	start(t, c, "a", "sweep").elected()
}

// failingKV answers no transaction once down is closed, as when etcd is down.
type failingKV struct {
	clientv3.KV
	down chan struct{}
}

func (kv failingKV) Txn(ctx context.Context) clientv3.Txn {
	if closed(kv.down) {
		<-ctx.Done()
	}
	return kv.KV.Txn(ctx)
}

func TestAWaitingHostStopsWhileEtcdIsDown(t *testing.T) {
	c, _ := catalogtest.New(t)
	kv := failingKV{c.Etcd.KV, make(chan struct{})}
	c.Etcd.KV = kv
	start(t, c, "a", "sweep").elected()
	b := start(t, c, "b", "sweep")
	standing(t, c, 2)
	close(kv.down)
	b.stop()
}

func TestABackupHasNoElectionKeys(t *testing.T) {
	c, _ := catalogtest.New(t)
	start(t, c, "a", "sweep").elected()
	var file bytes.Buffer
	if err := backup.Write(t.Context(), c, &file); err != nil {
		t.Fatal(err)
	}
	text := string(testhost.Must(io.ReadAll(testhost.Must(gzip.NewReader(&file))(t)))(t))
	if !strings.Contains(text, "/cairn/cluster") || strings.Contains(text, "/cairn/jobs/") {
		t.Fatalf("the backup is:\n%s", text)
	}
}
