package lifecycle

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// recordsOnly returns a manager that has a catalog, and can run no VM.
func recordsOnly(t *testing.T) (*Manager, *catalog.Catalog) {
	c, _ := catalogtest.New(t)
	return &Manager{
		Config: Config{HostID: "here", Catalog: c, Log: slog.New(slog.DiscardHandler)},
		ctx:    t.Context(), repairs: newQueue(func(string, string) error { return nil }),
	}, c
}

func TestRescuePassesOverTheTrashAndWhatCannotBeRead(t *testing.T) {
	m, c := recordsOnly(t)
	s := &catalog.Session{Meta: c.Sessions.NewMeta("p", api.Naming{}), HostID: "lost", State: api.SessionRunning}
	testhost.Must(c.Sessions.Create(t.Context(), s, catalog.Request{}))(t)
	for _, name := range []string{"kept", "trashed"} {
		record := &catalog.Checkpoint{Meta: c.Checkpoints.NewMeta("p", api.Naming{Name: name}), CapturedFrom: s.ID}
		if name == "trashed" {
			record.DeletedAt = time.Now()
		}
		testhost.Must(c.Checkpoints.Create(t.Context(), record, catalog.Request{}))(t)
	}
	for _, key := range []string{c.Sessions.Key("a", api.NewID("ses")), c.Checkpoints.Key("a", api.NewID("ckp"))} {
		testhost.Must(c.Etcd.Put(t.Context(), key, "{"))(t)
	}
	testhost.Must(m.rescue(t.Context(), "lost"))(t)
	s = testhost.Must(c.Sessions.Get(t.Context(), "p", s.ID))(t)
	if s.State != api.SessionCrashed || !strings.Contains(s.Error.Detail, `checkpoint "kept"`) {
		t.Errorf("it is %s: %v", s.State, s.Error)
	}
}

func TestSharedTemplateLearnsFromAnotherProjectsRestore(t *testing.T) {
	m, c := recordsOnly(t)
	template := &catalog.Template{Meta: c.Templates.NewMeta("owner", api.Naming{}), Shared: true, Snapshot: &catalog.Snapshot{}}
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
