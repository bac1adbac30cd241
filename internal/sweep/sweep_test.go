package sweep

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

func TestTrashKeepsACheckpointForSevenDays(t *testing.T) {
	c, _ := catalogtest.New(t)
	m, deleted := newSweeper(c), time.Now()
	put := func(deletedAt time.Time) string {
		record := &catalog.Checkpoint{Meta: c.Checkpoints.NewMeta("p", api.Naming{})}
		record.DeletedAt = deletedAt
		return testhost.Must(c.Checkpoints.Create(t.Context(), record, catalog.Request{}))(t).ID
	}
	live, trashed := put(time.Time{}), put(deleted)
	for _, step := range []struct {
		after time.Duration
		kept  bool
	}{{7*24*time.Hour - time.Minute, true}, {7 * 24 * time.Hour, false}} {
		if err := m.Sweep(t.Context(), deleted.Add(step.after)); err != nil {
			t.Fatal(err)
		}
		testhost.Must(c.Checkpoints.Get(t.Context(), "p", live))(t)
		if _, err := c.Checkpoints.Get(t.Context(), "p", trashed); (err == nil) != step.kept {
			t.Errorf("after %s: %v", step.after, err)
		}
	}
}

func newSweeper(c *catalog.Catalog) Sweeper {
	return Sweeper{Catalog: c, Ledger: ledger.New(ledger.Config{Catalog: c}), Tasks: tasks.New(slog.New(slog.DiscardHandler))}
}

func sweep(t *testing.T, c *catalog.Catalog) {
	t.Helper()
	m := newSweeper(c)
	if err := m.Sweep(t.Context(), time.Now()); err != nil {
		t.Fatal(err)
	}
}

func wantKeys(t *testing.T, c *catalog.Catalog, prefix string, want ...string) {
	t.Helper()
	slices.Sort(want)
	if got := testhost.Must(c.Keys(t.Context(), prefix))(t); !slices.Equal(got, want) {
		t.Fatalf("under %s: got %v, want %v", prefix, got, want)
	}
}

func saveLastPolicy(t *testing.T, c *catalog.Catalog, sessionID string) {
	t.Helper()
	if err := c.Save(t.Context(), "last-policies/p/"+sessionID, "pol_last"); err != nil {
		t.Fatal(err)
	}
}

func putFork(t *testing.T, c *catalog.Catalog, sourceID string) *catalog.Session {
	t.Helper()
	s := &catalog.Session{SourceID: sourceID, Meta: c.Sessions.NewMeta("p", api.Naming{})}
	return testhost.Must(c.Sessions.Create(t.Context(), s, catalog.Request{}))(t)
}

func TestALastPolicyIsKeptOnlyWhileItCanBeInherited(t *testing.T) {
	c, _ := catalogtest.New(t)
	trashed := &catalog.Checkpoint{Meta: c.Checkpoints.NewMeta("p", api.Naming{}), CapturedFrom: "ses_captured"}
	trashed.DeletedAt = time.Now()
	testhost.Must(c.Checkpoints.Create(t.Context(), trashed, catalog.Request{}))(t)
	putFork(t, c, "ses_forked")
	beingDeleted := putFork(t, c, "").ID
	for _, id := range []string{"ses_captured", "ses_forked", "ses_forgotten", beingDeleted} {
		saveLastPolicy(t, c, id)
	}
	sweep(t, c)
	wantKeys(t, c, "last-policies/p/", "ses_captured", "ses_forked", beingDeleted)
}

func TestALastPolicyIsKeptForAForkThatIsBeingCreated(t *testing.T) {
	c, _ := catalogtest.New(t)
	saveLastPolicy(t, c, "ses_forked")
	// The fork has read its checkpoint, which has been purged since.
	unpin := testhost.Must(c.Pin(t.Context(), "host"))(t)
	c.Etcd.Watcher = beforeWatch{c.Etcd.Watcher, func() {
		putFork(t, c, "ses_forked")
		unpin()
	}}
	sweep(t, c)
	wantKeys(t, c, "last-policies/p/", "ses_forked")
}

// beforeWatch lets a test act once the sweep has begun to wait.
type beforeWatch struct {
	clientv3.Watcher
	do func()
}

func (w beforeWatch) Watch(ctx context.Context, key string, opts ...clientv3.OpOption) clientv3.WatchChan {
	w.do()
	return w.Watcher.Watch(ctx, key, opts...)
}

func TestASharedTemplateLeavesNoKeyBehind(t *testing.T) {
	c, _ := catalogtest.New(t)
	share := func() string {
		record := &catalog.Template{Meta: c.Templates.NewMeta("p", api.Naming{}), Shared: true}
		return testhost.Must(c.CreateTemplate(t.Context(), record, catalog.Request{}))(t).ID
	}
	kept, deleted := share(), share()
	if err := c.Templates.Delete(t.Context(), "p", deleted, nil); err != nil {
		t.Fatal(err)
	}
	sweep(t, c)
	wantKeys(t, c, "shared-templates/", kept)
	testhost.Must(c.FindTemplate(t.Context(), "other", kept))(t)
}

func TestAnExpiredSessionIsRemovedOnlyOnceItsRetentionHasPassed(t *testing.T) {
	c, _ := catalogtest.New(t)
	put := func(state api.SessionState) *catalog.Session {
		s := putFork(t, c, "")
		return testhost.Must(c.Sessions.Update(t.Context(), "p", s.ID, func(s *catalog.Session) error {
			s.State, s.TTL = state, "1h"
			return nil
		}))(t)
	}
	overdue, expired, lately := put(api.SessionSuspended), put(api.SessionExpired), put(api.SessionExpired)
	testhost.Must(c.Sessions.Update(t.Context(), "p", lately.ID, func(s *catalog.Session) error {
		s.ExpiredAt = s.CreatedAt.Add(2 * time.Hour) // its ttl was lowered then
		return nil
	}))(t)
	sweep(t, c)
	for _, after := range []time.Duration{time.Hour, time.Hour + time.Second} {
		if err := newSweeper(c).RemoveExpired(t.Context(), expired.CreatedAt.Add(after)); err != nil {
			t.Fatal(err)
		}
		testhost.Must(c.Sessions.Get(t.Context(), "p", overdue.ID))(t)
		testhost.Must(c.Sessions.Get(t.Context(), "p", lately.ID))(t)
		if _, err := c.Sessions.Get(t.Context(), "p", expired.ID); (err == nil) != (after == time.Hour) {
			t.Errorf("%s after its creation: %v", after, err)
		}
	}
	wantKeys(t, c, "deleted-sessions/p/", expired.ID)
	sweep(t, c)
	wantKeys(t, c, "deleted-sessions/p/")
}

func TestARollbackIsRememberedWhileItsSessionExistsAndForThirtyDays(t *testing.T) {
	c, _ := catalogtest.New(t)
	old := time.Now().Add(-rollbackRetention)
	for id, restore := range map[string]api.Restore{
		"old":    {SessionID: api.NewID("ses"), CreatedAt: old},
		"recent": {SessionID: api.NewID("ses"), CreatedAt: old.Add(time.Hour)},
		"in-use": {SessionID: putFork(t, c, "").ID, CreatedAt: old},
	} {
		if err := c.Save(t.Context(), "restores/p/"+id, restore); err != nil {
			t.Fatal(err)
		}
	}
	sweep(t, c)
	wantKeys(t, c, "restores/p/", "recent", "in-use")
}
