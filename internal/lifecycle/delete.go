package lifecycle

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// remainsPrefix marks, as PROJECT/ID, each session whose deletion has begun and
// may have left records behind.
const remainsPrefix = "deleted-sessions/"

// DeleteSession ends a session and removes its record.
func (m *Manager) DeleteSession(ctx context.Context, project, ref string, purge bool) error {
	how := ending{purge: purge, due: func(*catalog.Session) bool { return true }, why: "was deleted", record: m.deleteRecord}
	return m.end(ctx, project, ref, how, func(ctx context.Context, s *catalog.Session) error {
		m.removeLogs(s.ID)
		m.report("remove a session's remains", s.ID, m.removeRemains(ctx, project, s.ID))
		return nil
	})
}

func (m *Manager) deleteRecord(ctx context.Context, s *catalog.Session) error {
	err := m.updateWith(ctx, s, func(s *catalog.Session, save catalog.SaveFunc) {
		save(remainsPrefix+s.Project+"/"+s.ID, struct{}{})
		if s.PolicyID != "" {
			save(lastPolicyKey(s.Project, s.ID), s.PolicyID)
		}
	})
	// Deleting is how a full etcd gets room, so it goes ahead without these. A fork
	// then inherits no policy, and a crash just now leaves a few keys behind.
	if err != nil && !catalog.IsFull(err) {
		return err
	}
	return m.Catalog.Sessions.Delete(ctx, s.Project, s.ID, func(latest *catalog.Session) error {
		if latest.HostID != m.HostID {
			return catalog.Moved(latest)
		}
		return nil
	})
}

func (m *Manager) removeRemains(ctx context.Context, project, id string) error {
	if err := m.Catalog.DeleteExecsOf(ctx, project, id); err != nil {
		return err
	}
	return m.Catalog.Remove(ctx, remainsPrefix+project+"/"+id)
}

// finishDeletions removes the records that a deletion cut short has left.
func (m *Manager) finishDeletions(ctx context.Context) error {
	begun, failures := m.Catalog.Keys(ctx, remainsPrefix)
	for _, key := range begun {
		var s catalog.Session
		s.Project, s.ID, _ = strings.Cut(key, "/")
		_, err := m.Catalog.Sessions.Get(ctx, s.Project, s.ID)
		if api.HasCode(err, api.CodeNotFound) {
			err = m.Ledger.Forget(ctx, &s)
			if err == nil {
				err = m.removeRemains(ctx, s.Project, s.ID)
			}
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// removeLogs removes the files that this host has of a deleted session.
func (m *Manager) removeLogs(id string) {
	m.Gateway.Forget(id)
	m.report("remove a console's output", id, os.RemoveAll(m.consoleHistory(id)))
}

// removeStrayLogs is for the sessions whose deletion this host did not see through.
func (m *Manager) removeStrayLogs(exist map[string]bool) {
	for _, dir := range []string{m.Consoles, m.EgressLogs} {
		entries, _ := os.ReadDir(dir) // a first start has none
		for _, entry := range entries {
			if id, _, _ := strings.Cut(entry.Name(), "."); api.IsID(id) && !exist[id] {
				m.removeLogs(id)
			}
		}
	}
}
