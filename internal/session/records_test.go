package session

import (
	"log/slog"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

// recordsOnly returns a manager that has a catalog, and can run no VM.
func recordsOnly(t *testing.T) (*Manager, *catalog.Catalog) {
	c, _ := catalogtest.New(t)
	return &Manager{
		Config: Config{HostID: "here", Catalog: c, Tasks: tasks.New(slog.New(slog.DiscardHandler))},
		ctx:    t.Context(), repairs: newQueue(func(string, string) error { return nil }),
	}, c
}

func TestSharedTemplateLearnsFromAnotherProjectsRestore(t *testing.T) {
	m, c := recordsOnly(t)
	template := &catalog.Template{Meta: c.Templates.NewMeta("owner", api.Naming{}), Shared: true, Snapshot: &snapshot.Snapshot{}}
	testhost.Must(c.Templates.Create(t.Context(), template, catalog.Request{}))(t)
	s, set := &catalog.Session{Meta: catalog.Meta{Project: "borrower"}, TemplateID: template.ID}, store.Zero(1)
	if err := m.teach(t.Context(), s, set); err != nil {
		t.Fatal(err)
	}
	if got := testhost.Must(c.Templates.Get(t.Context(), "owner", template.ID))(t).Snapshot.WorkingSet; got != set {
		t.Errorf("its working set is %v", got)
	}
}

func TestWriteForAnEarlierEpochIsRefused(t *testing.T) {
	m, c := recordsOnly(t)
	s := &catalog.Session{Meta: c.Sessions.NewMeta("p", api.Naming{}), HostID: m.HostID, Epoch: 2}
	testhost.Must(c.Sessions.Create(t.Context(), s, catalog.Request{}))(t)
	s.Epoch = 1
	if err := m.update(t.Context(), s, func(s *catalog.Session) { s.ParentID = "ckp" }); !api.HasCode(err, api.CodeUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestLookingAtAnOverdueSessionQueuesNoOtherRepair(t *testing.T) {
	m, c := recordsOnly(t)
	called := make(chan struct{})
	defer close(called)
	m.repairs = newQueue(func(string, string) error {
		<-called // so that its entry stays
		return nil
	})
	s := &catalog.Session{Meta: c.Sessions.NewMeta("p", api.Naming{}), HostID: m.HostID, State: suspended, Limits: catalog.Limits{TTL: "1ns"}}
	testhost.Must(c.Sessions.Create(t.Context(), s, catalog.Request{}))(t)
	testhost.Must(m.look(t.Context(), "p", s.ID))(t)
	m.repairs.mu.Lock()
	defer m.repairs.mu.Unlock()
	if len(m.repairs.entries) > 0 {
		t.Error("a repair queued the next")
	}
}
