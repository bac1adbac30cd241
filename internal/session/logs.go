package session

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/seriallog"
)

// strayLogInterval is how often a host asks after a session that has left logs with it, and moved on.
const strayLogInterval = time.Hour

// Console returns what a session's VMs have printed from offset on. It neither
// waits for more nor wakes the session.
func (m *Manager) Console(ctx context.Context, project, ref string, offset int64) (api.Output, error) {
	s, err := m.Catalog.Sessions.Get(ctx, project, ref)
	if err != nil {
		return api.Output{}, err
	}
	if m.shipper != nil {
		return m.shipper.ReadConsole(ctx, s.ID, offset)
	}
	m.consoleMu.RLock()
	defer m.consoleMu.RUnlock()
	data, start, err := m.console(s.ID).Read(offset)
	output := api.Output{Dropped: start - offset, NextOffset: start + int64(len(data))}
	if len(data) > 0 {
		output.Chunks = []api.Chunk{{Stream: api.Stdout, Data: data}}
	}
	return output, err
}

// console is called with consoleMu held. An execution is withdrawn before it is saved, so that keeps it from being read twice.
func (m *Manager) console(sessionID string) seriallog.Log {
	log := seriallog.Log{History: m.consoleHistory(sessionID)}
	if v := m.vmOf(sessionID); v != nil {
		log.Live = v.ConsolePath()
	}
	return log
}

func (m *Manager) consoleHistory(sessionID string) string {
	return filepath.Join(m.Consoles, sessionID+".log")
}

// saveConsole keeps what an execution printed, before its files are removed.
func (m *Manager) saveConsole(sessionID string, of execution.Remains) {
	m.consoleMu.Lock()
	defer m.consoleMu.Unlock()
	m.Tasks.Report("keep a console's output", sessionID, seriallog.Log{History: m.consoleHistory(sessionID), Live: of.ConsolePath()}.Save())
	if m.shipper != nil {
		m.shipper.End(sessionID)
	}
}

// logged returns the IDs of the sessions that have logs on this host.
func (m *Manager) logged() (ids []string) {
	for _, dir := range []string{m.Consoles, m.EgressLogs} {
		entries, _ := os.ReadDir(dir) // a first start has none
		for _, entry := range entries {
			if id, _, _ := strings.Cut(entry.Name(), "."); api.IsID(id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

func (m *Manager) hasLogs(id string) bool { return slices.Contains(m.logged(), id) }

// removeLogs removes the files that this host has of a deleted session.
func (m *Manager) removeLogs(id string) {
	if m.shipper != nil {
		m.shipper.Forget(id)
	}
	m.Gateway.Forget(id)
	m.Tasks.Report("remove a console's output", id, os.RemoveAll(m.consoleHistory(id)))
}

// removeStrayLogs is for the sessions whose deletion this host did not see, or will
// not. projects has the project of each that exists, or "" if its record cannot be read.
func (m *Manager) removeStrayLogs(projects map[string]string) {
	for _, id := range m.logged() {
		if project, exists := projects[id]; !exists {
			m.removeLogs(id)
		} else if project != "" {
			m.repairs.add(project, id, strayLogInterval)
		}
	}
}
