package failover

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/checkpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

func TestRescuePassesOverTheTrashAndWhatCannotBeRead(t *testing.T) {
	c, _ := catalogtest.New(t)
	work := tasks.New(slog.New(slog.DiscardHandler))
	m := Mover{session.New(session.Config{HostID: "here", Catalog: c, Tasks: work, Checkpoints: &checkpoint.Keeper{Catalog: c, Tasks: work}})}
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
	testhost.Must(m.Rescue(t.Context(), "lost"))(t)
	s = testhost.Must(c.Sessions.Get(t.Context(), "p", s.ID))(t)
	if s.State != api.SessionCrashed || !strings.Contains(s.Error.Detail, `checkpoint "kept"`) {
		t.Errorf("it is %s: %v", s.State, s.Error)
	}
}
