package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Adopt takes over from the previous hostd of this data directory. It serves the
// VMs that still run, and removes those that no record needs. Then it starts the
// repairs, which finish whatever was under way.
func (m *Manager) Adopt(ctx context.Context) error {
	needed, projects := map[string]bool{}, map[string]string{}
	// Any VM could be that of a session whose record cannot be read.
	keepAll := false
	tenure := m.Cluster.Tenure()
	unreadable := func(id string, err error) {
		m.Tasks.PassOver(id, err)
		projects[id], keepAll = "", true
	}
	for s, err := range m.Catalog.Sessions.Readable(ctx, "", unreadable) {
		if err != nil {
			return err
		}
		projects[s.ID] = s.Project
		if s.HostID != m.HostID {
			continue
		}
		needed[s.ExecutionID] = needsExecution(s)
		if err := m.adopt(ctx, s, tenure); err != nil {
			return fmt.Errorf("adopt session %q: %w", s.Name, err)
		}
	}
	m.adoptLogs()
	found, err := m.Executions.List(ctx)
	if err != nil {
		return err
	}
	for _, id := range found {
		if !needed[id] && !keepAll {
			m.removeRemains(id)
		}
	}
	if err := m.adoptUploads(ctx); err != nil {
		return err
	}
	m.removeStrayLogs(projects)
	m.Tasks.Go(m.follow)
	if !m.Cluster.Alone() {
		m.Tasks.Go(m.watchClearances)
	}
	return nil
}

func (m *Manager) adopt(ctx context.Context, s *catalog.Session, tenure cluster.Tenure) error {
	if s.Unsalvaged {
		m.keepCrashed(s)
	}
	if !HasVM(s.State) {
		return nil
	}
	// Once its VM serves, a repair may look at it.
	unlock, err := m.locks.Lock(ctx, s.ID)
	if err != nil {
		return err
	}
	defer unlock()
	clearance := newClearance(s, tenure)
	e, err := m.Executions.Adopt(ctx, s.ExecutionID, s.Snapshot, m.attach(ctx, s, clearance))
	if errors.Is(err, vmm.ErrExited) {
		return m.recordCrash(ctx, s, err, api.LossReboot)
	}
	if err != nil {
		return err
	}
	m.serve(e, s, clearance)
	return m.reconcile(ctx, s)
}
