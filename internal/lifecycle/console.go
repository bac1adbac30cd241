package lifecycle

import (
	"context"
	"path/filepath"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/seriallog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

const trimInterval = 5 * time.Second

// Console returns what a session's VMs have printed from offset on. It neither
// waits nor wakes the session.
func (m *Manager) Console(ctx context.Context, project, ref string, offset int64) (api.Output, error) {
	s, err := m.Catalog.Sessions.Get(ctx, project, ref)
	if err != nil {
		return api.Output{}, err
	}
	log := seriallog.Log{History: m.consoleHistory(s.ID)}
	// An execution is withdrawn before it is saved, so this keeps it from being read twice.
	m.consoleMu.RLock()
	defer m.consoleMu.RUnlock()
	if e := m.running(s.ID); e != nil {
		log.Live = e.machine.ConsolePath()
	}
	data, start, err := log.Read(offset)
	output := api.Output{Dropped: start - offset, NextOffset: start + int64(len(data))}
	if len(data) > 0 {
		output.Chunks = []api.Chunk{{Stream: api.Stdout, Data: data}}
	}
	return output, err
}

func (m *Manager) consoleHistory(sessionID string) string {
	return filepath.Join(m.Consoles, sessionID+".log")
}

// saveConsole keeps what a machine printed, before its files are removed.
func (m *Manager) saveConsole(sessionID string, machine *vmm.Machine) {
	m.consoleMu.Lock()
	defer m.consoleMu.Unlock()
	m.report("keep a console's output", sessionID, seriallog.Log{History: m.consoleHistory(sessionID), Live: machine.ConsolePath()}.Save())
}

// trimConsole bounds what a guest can put on the host's disk, until its execution ends.
func (m *Manager) trimConsole(e *execution) {
	for ticks := time.Tick(trimInterval); ; {
		select {
		case <-ticks:
			m.report("trim a console's output", e.id, seriallog.Trim(e.machine.ConsolePath()))
		case <-e.ctx.Done():
			return
		}
	}
}
