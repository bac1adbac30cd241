package session

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
)

var errOvertaken = errors.New("the session has another execution")

// attach gives an execution its session's gateway.
func (m *Manager) attach(ctx context.Context, s *catalog.Session, c *clearance) execution.Attach {
	return func(tcp net.Listener, dns net.PacketConn, in *network.Namespace) (execution.Port, error) {
		return m.Attach(ctx, gateway.Attachment{Session: new(*s), TCP: tcp, DNS: dns, Destination: network.Destination, Resets: in, Fence: &c.Fence})
	}
}

// serve makes e the session's execution, which takes commands and is watched.
func (m *Manager) serve(e execution.Execution, s *catalog.Session, c *clearance) {
	v, id, templateID := &vm{Execution: e, project: s.Project, epoch: s.Epoch, clearance: c, points: newPoints(s)}, s.ID, s.TemplateID
	m.beginLogs(s)
	e.Serve(execution.Observer{
		Changed:  func() { m.repairs.add(v.project, id, 0) },
		Troubles: s.ExecutionTroubles(),
		Show:     func(troubles []api.Trouble) error { return m.showTroubles(id, v, troubles) },
		Template: sync.OnceValue(func() string {
			if t, err := m.Catalog.FindTemplate(e.Context(), v.project, templateID); err == nil {
				return t.Name
			}
			return templateID // it may have been deleted
		}),
	})
	m.mu.Lock()
	m.vms[id] = v
	m.mu.Unlock()
	m.setTimers(s)
}

// showTroubles takes no lock on the session, whose holder may be stuck on the very trouble.
func (m *Manager) showTroubles(id string, v *vm, troubles []api.Trouble) error {
	_, err := m.Catalog.Sessions.Update(v.Context(), v.project, id, func(s *catalog.Session) error {
		if s.HostID != m.HostID || s.Epoch != v.epoch || !HasVM(s.State) {
			return errOvertaken
		}
		s.SetTroubles(troubles)
		return nil
	})
	if v.Context().Err() == nil && !errors.Is(err, errOvertaken) && !api.HasCode(err, api.CodeNotFound) {
		m.Tasks.Report("record a session's troubles", id, err)
	}
	return err
}
