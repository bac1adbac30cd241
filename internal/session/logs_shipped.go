package session

import (
	"context"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway/egresslog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/logship"
)

// newShipper returns nil unless logs are to follow their sessions.
func (m *Manager) newShipper() *logship.Shipper {
	if !m.ShipLogs {
		return nil
	}
	egress := &egresslog.Logs{Dir: m.EgressLogs}
	return logship.New(logship.Config{
		HostID: m.HostID, Catalog: m.Catalog, Store: m.Store, Tasks: m.Tasks, Dir: m.Consoles,
		Console: consoles{m}, Egress: egress, OwnEgress: egress.Page,
		IsUp: func(ctx context.Context, hostID string) bool {
			host, err := m.Cluster.Find(ctx, hostID)
			return err == nil && host.Up
		},
	})
}

// beginLogs is called before an execution serves.
func (m *Manager) beginLogs(s *catalog.Session) {
	if m.shipper != nil {
		m.shipper.Begin(s)
	}
}

// adoptLogs starts the shipping. It is called before the files of executions that were not adopted
// are removed, since the console of one that ran when this host was lost is still among those.
func (m *Manager) adoptLogs() {
	if m.shipper == nil {
		return
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(m.logged()))) {
		last := m.shipper.Resume(id)
		if !last.Open || m.vmOf(id) != nil {
			continue
		}
		remains, err := m.Executions.Find(last.ExecutionID)
		if err == nil {
			m.saveConsole(id, remains)
		}
		m.shipper.Cut(id)
	}
	m.Tasks.Go(m.shipper.Run)
}

// EgressLog returns a page of the gateway's latest verdicts for a session, oldest first.
func (m *Manager) EgressLog(ctx context.Context, sessionID, cursor string) (api.Page[api.EgressEntry], error) {
	if m.shipper != nil {
		return m.shipper.ReadEgress(ctx, sessionID, cursor)
	}
	return m.Gateway.EgressLog(sessionID, cursor)
}

// consoles is the logship.Source of this host's consoles.
type consoles struct{ m *Manager }

func (c consoles) Extent(sessionID string) (start, end int64) {
	c.m.consoleMu.RLock()
	defer c.m.consoleMu.RUnlock()
	return c.m.console(sessionID).Extent()
}

func (c consoles) ReadAt(sessionID string, p []byte, position int64) error {
	c.m.consoleMu.RLock()
	defer c.m.consoleMu.RUnlock()
	return c.m.console(sessionID).ReadAt(p, position)
}
