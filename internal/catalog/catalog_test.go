package catalog_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

func newPolicy(c *catalog.Catalog, name string) *catalog.Policy {
	return &catalog.Policy{Meta: c.Policies.NewMeta("p", api.Naming{Name: name})}
}

func wantProblem(t *testing.T, err error, code api.Code, words string) {
	t.Helper()
	if !api.HasCode(err, code) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %s with %q", err, code, words)
	}
}

func TestNameBelongsToOneObjectAtATime(t *testing.T) {
	c, _ := catalogtest.New(t)
	first := testhost.Must(c.Policies.Create(t.Context(), newPolicy(c, "a"), catalog.Request{}))(t)
	_, err := c.Policies.Create(t.Context(), newPolicy(c, "a"), catalog.Request{})
	wantProblem(t, err, api.CodeNameTaken, first.ID)

	change := func(f func(*catalog.Policy)) error {
		_, err := c.Policies.Update(t.Context(), "p", first.ID, func(p *catalog.Policy) error { f(p); return nil })
		return err
	}
	if err := change(func(p *catalog.Policy) { p.DeletedAt = time.Now() }); err != nil {
		t.Fatal(err)
	}
	second := testhost.Must(c.Policies.Create(t.Context(), newPolicy(c, "a"), catalog.Request{}))(t)
	wantProblem(t, change(func(p *catalog.Policy) { p.DeletedAt = time.Time{} }), api.CodeNameTaken, second.ID)
	// Purging the old one must not take the name from the new.
	if err := c.Policies.Delete(t.Context(), "p", first.ID, nil); err != nil {
		t.Fatal(err)
	}
	if got := testhost.Must(c.Policies.Get(t.Context(), "p", "a"))(t); got.ID != second.ID {
		t.Errorf("the name leads to %s, want %s", got.ID, second.ID)
	}
	_, err = c.Policies.Get(t.Context(), "q", second.ID)
	wantProblem(t, err, api.CodeNotFound, `project "q"`)
}

func TestNoSessionIsLeftUsingADeletedPolicy(t *testing.T) {
	c, _ := catalogtest.New(t)
	for range 30 {
		policy := testhost.Must(c.Policies.Create(t.Context(), newPolicy(c, ""), catalog.Request{}))(t)
		session := &catalog.Session{Meta: c.Sessions.NewMeta("p", api.Naming{}), PolicyID: policy.ID}
		var createErr, deleteErr error
		var both sync.WaitGroup
		both.Go(func() { _, createErr = c.Sessions.Create(t.Context(), session, catalog.Request{}) })
		both.Go(func() { deleteErr = c.Policies.Delete(t.Context(), "p", policy.ID, nil) })
		both.Wait()
		if createErr == nil {
			wantProblem(t, deleteErr, api.CodeInUse, session.Name)
			continue
		}
		wantProblem(t, createErr, api.CodeInvalid, policy.ID)
		if deleteErr != nil {
			t.Errorf("both lost: %v", deleteErr)
		}
	}
}

func TestConcurrentUpdatesAreAllKept(t *testing.T) {
	c, _ := catalogtest.New(t)
	secret := &catalog.Secret{Meta: c.Secrets.NewMeta("p", api.Naming{Name: "s"})}
	testhost.Must(c.Secrets.Create(t.Context(), secret, catalog.Request{}))(t)
	for range 10 {
		go func() {
			_, _ = c.Secrets.Update(t.Context(), "p", "s", func(s *catalog.Secret) error { s.Revision++; return nil })
		}()
	}
	last := testhost.Must(c.Secrets.Wait(t.Context(), "p", "s", time.Minute, func(s *catalog.Secret) bool { return s.Revision == 10 }))(t)
	if last.Revision != 10 {
		t.Errorf("%d of 10 updates were kept", last.Revision)
	}
}

func TestNewerRecordIsRefusedByName(t *testing.T) {
	c, _ := catalogtest.New(t)
	id := api.NewID("pol")
	testhost.Must(c.Etcd.Put(t.Context(), c.Policies.Key("p", id), `{"format":2,"data":{}}`))(t)
	_, err := c.Policies.Get(t.Context(), "p", id)
	wantProblem(t, err, api.CodeIncompatible, id+" has format 2")
}

func TestHostWithTheWrongKeyCannotJoin(t *testing.T) {
	c, _ := catalogtest.New(t)
	path := filepath.Join(t.TempDir(), "key")
	if _, _, err := c.Join(t.Context(), path); err == nil || !strings.Contains(err.Error(), "does not exist") {
		t.Errorf("with no key: %v", err)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("a new key was made for a cluster that has one")
	}
	testhost.Must(keyring.Load(path, true))(t)
	if _, _, err := c.Join(t.Context(), path); err == nil || !strings.Contains(err.Error(), "is not the key") {
		t.Errorf("with another key: %v", err)
	}
}

func TestUpdateKeepsTheFieldsOfANewerHost(t *testing.T) {
	c, _ := catalogtest.New(t)
	id := api.NewID("ses")
	key := c.Sessions.Key("p", id)
	testhost.Must(c.Etcd.Put(t.Context(), key, `{"format":1,"data":{"id":"`+id+`","project":"p","rewind":true,
		"colour":"red","snapshot":{"vcpus":1,"shape":"round"},"error":{"detail":"old","smell":"sweet"}}}`))(t)
	testhost.Must(c.Sessions.Update(t.Context(), "p", id, func(s *catalog.Session) error {
		s.Rewind, s.Error.Detail = false, "new"
		return nil
	}))(t)
	stored := string(testhost.Must(c.Etcd.Get(t.Context(), key))(t).Kvs[0].Value)
	for part, want := range map[string]bool{`"colour":"red"`: true, `"shape":"round"`: true, `"new"`: true, "rewind": false, "smell": false} {
		if strings.Contains(stored, part) != want {
			t.Errorf("has %s: want %t in %s", part, want, stored)
		}
	}
}

func TestQuotasThatAreSetAtOnceAreBothKept(t *testing.T) {
	c, _ := catalogtest.New(t)
	for round := 1; round <= 30; round++ {
		var both sync.WaitGroup
		for _, update := range []api.ProjectUpdate{{MaxSessions: &round}, {MaxMemoryMiB: new(int64(round))}} {
			both.Go(func() {
				if _, err := c.UpdateProject(t.Context(), "p", update); err != nil {
					t.Error(err)
				}
			})
		}
		both.Wait()
		if got := testhost.Must(c.Project(t.Context(), "p"))(t).Quota; got != (api.Resources{Sessions: round, MemoryMiB: int64(round)}) {
			t.Fatalf("round %d left %+v", round, got)
		}
	}
}
