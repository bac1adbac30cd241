package failover

import (
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog/catalogtest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func TestLongLostHostKeepsOnlyThePinsThatNoCommitChecks(t *testing.T) {
	c, _ := catalogtest.New(t)
	ctx, m := t.Context(), Mover{&session.Manager{Config: session.Config{Catalog: c}}}
	defer testhost.Must(c.Pin(ctx, "lost"))(t)()
	guarded, unpin, err := c.Pinned(ctx, "lost")
	if err != nil {
		t.Fatal(err)
	}
	defer unpin()
	since := time.Now()
	roll := testhost.Must(c.CallRoll(ctx))(t)
	roll.Absences["lost"] = catalog.Absence{Since: since}
	for _, step := range []struct {
		after time.Duration
		pins  int64
	}{{forgetAfter - time.Second, 2}, {forgetAfter, 1}} {
		if err := m.freeCollection(ctx, census{Roll: roll, now: since.Add(step.after)}); err != nil {
			t.Fatal(err)
		}
		if got := testhost.Must(c.Etcd.Get(ctx, catalog.PinPrefix, clientv3.WithPrefix()))(t).Count; got != step.pins {
			t.Errorf("after %s it has %d pins, want %d", step.after, got, step.pins)
		}
	}
	if err := c.SaveUpload(guarded, "p", "late", store.Zero(1)); !api.HasCode(err, api.CodeHostNotReady) {
		t.Errorf("a commit under the pin that was dropped gave %v", err)
	}
}
