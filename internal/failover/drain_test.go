package failover_test

import (
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/e2e/testhost"
)

func TestResumeAfterAShutdownIsTriedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1, nil)
	h := w.hosts[0]
	s := w.create(h, api.SessionCreate{Protection: api.Protection{Recovery: api.RecoveryAutomatic}})
	w.work(s.ID)
	h.Full.Store(true)
	equal(t, "sessions suspended", testhost.Must(h.Hostd().Failover.SuspendAll(t.Context()))(t), 1)
	w.awaitSession(s.ID, "has failed twice", func(s *catalog.Session) bool {
		return s.FailedResume != nil && s.FailedResume.Tries > 1 && s.Error != nil && strings.Contains(s.Error.Detail, "will be tried again")
	})
	h.Full.Store(false)
	equal(t, "its failed resume", w.awaitSuccessor(s).FailedResume, nil)
	equal(t, "commands", w.work(s.ID), 2)
}

func TestDrainGivesARestingAutomaticSessionToAHostThatIsFull(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 2, nil)
	from, to := w.hosts[0], w.hosts[1]
	s := w.create(from, api.SessionCreate{Protection: automatic})
	testhost.Must(from.sessions().Update(t.Context(), project, s.ID, api.SessionUpdate{DesiredState: new(api.DesiredSuspended)}))(t)
	to.Full.Store(true)
	moves := testhost.Must(from.Hostd().Failover.Drain(t.Context()))(t).Sessions
	if w.get(s.ID).HostID != to.ID {
		t.Errorf("the drain gave %+v", moves)
	}
}
