package session_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/etcd"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session/sessiontest"
)

func TestASessionWhoseDeadlineMovesAsItIsBeingDeletedRunsOn(t *testing.T) {
	ctx, member := t.Context(), testhost.Must(etcd.Start(t.Context(), t.TempDir()))(t)
	t.Cleanup(member.Close)
	c := sessiontest.NewCluster(t, member.Client)
	h := c.AddHost(member.Client)
	if err := h.Start(nil); err != nil {
		t.Fatal(err)
	}
	m := h.Hostd().Sessions
	s := testhost.Must(m.Create(ctx, sessiontest.Project, api.SessionCreate{TemplateID: c.TemplateID}, catalog.Request{}))(t)
	// Such an update waits for the session's lock, and so for a start or a deletion that is under way.
	active := api.SessionUpdate{DesiredState: new(api.DesiredActive)}
	before := testhost.Must(m.Update(ctx, s.Project, s.ID, active))(t)

	var moved atomic.Bool
	defer failpoint.Set(func(ctx context.Context, name string) {
		if name != session.PointDeleteSaved {
			return
		}
		// This stands for an update that was slow, or was taken by a host whose clock is behind.
		_, err := c.Catalog.Sessions.Update(ctx, s.Project, s.ID, func(s *catalog.Session) error {
			s.Deadline = time.Now().Add(time.Hour)
			return nil
		})
		moved.Store(err == nil)
	})()
	testhost.Must(m.Update(ctx, s.Project, s.ID, api.SessionUpdate{DeadlineIn: new(api.Duration("1ms"))}))(t)
	testhost.Eventually(t, "the deadline has moved", moved.Load)
	after := testhost.Must(m.Update(ctx, s.Project, s.ID, active))(t)
	if vms := h.VMs(); after.ExecutionID != before.ExecutionID || len(vms) != 1 || vms[0].Paused {
		t.Errorf("its execution went from %s to %s, and the VMs are %+v", before.ExecutionID, after.ExecutionID, vms)
	}
}
