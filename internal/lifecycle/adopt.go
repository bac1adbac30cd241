package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Adopt takes over from the previous hostd of this data directory. It serves
// the VMs that still run, finishes or fails what was under way, and removes
// all else. Then it starts the manager's background work.
func (m *Manager) Adopt(ctx context.Context) error {
	if err := m.Machines.CheckDriver(); err != nil {
		return err
	}
	if err := m.failBuilds(ctx); err != nil {
		return err
	}
	keep, exist := map[string]bool{}, map[string]bool{}
	var mine []*catalog.Session
	// Any VM could be that of a session whose record cannot be read.
	keepAll := false
	unreadable := func(id string, err error) {
		m.passOver(id, err)
		exist[id], keepAll = true, true
	}
	for s, err := range m.Catalog.Sessions.Readable(ctx, "", unreadable) {
		if err != nil {
			return err
		}
		exist[s.ID] = true
		if s.HostID != m.HostID {
			continue
		}
		mine = append(mine, s)
		switch {
		case hasVM(s):
			keep[s.ExecutionID] = true
			if err := m.adopt(ctx, s); err != nil {
				return fmt.Errorf("adopt session %q: %w", s.Name, err)
			}
		case s.Unsalvaged:
			keep[s.ExecutionID] = true
		}
	}
	found, err := m.Machines.List(ctx)
	if err != nil {
		return err
	}
	for _, id := range found {
		if !keep[id] && !keepAll {
			m.discard(id)
		}
	}
	for _, s := range mine {
		m.lookAfter(s)
	}
	m.removeStrayLogs(exist)
	if _, err := m.rescue(ctx); err != nil {
		return err
	}
	if !m.Cluster.Alone() {
		m.background(m.follow)
	}
	for range m.SpareVMs {
		m.background(m.keepSpare)
	}
	return nil
}

func (m *Manager) failBuilds(ctx context.Context) error {
	m.report("remove unpacked images", m.HostID, os.RemoveAll(m.Staging))
	for t, err := range m.Catalog.Templates.Readable(ctx, "", m.passOver) {
		if err == nil && t.HostID == m.HostID && t.State == api.TemplateBuilding {
			err = m.finishBuild(t, catalog.Snapshot{}, errClosing)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) adopt(ctx context.Context, s *catalog.Session) error {
	machine, err := m.Machines.Find(s.ExecutionID)
	if err != nil {
		return err
	}
	alive, err := machine.Alive(ctx)
	if err != nil {
		return err
	}
	if !alive {
		return m.recordCrash(ctx, s, machine, fmt.Errorf("%w while hostd was not running", vmm.ErrExited))
	}
	namespace, err := network.Of(machine.PID())
	if err != nil {
		return m.recordCrash(ctx, s, machine, vmm.ErrExited) // it exited just now
	}
	e := m.newExecution(s.ExecutionID, s.Snapshot, namespace, machine)
	if err := m.attach(ctx, e, s); err != nil {
		return err
	}
	// A capture may have been cut short, so end one in any case.
	e.thawed.TryAcquire(wholly)
	e.port.Freeze()
	m.serve(e, s)
	m.background(func() { m.release(&hold{e: e, capture: guest.Capture{ID: api.NewID("cap")}}) })
	return m.reconcile(ctx, s)
}

// SuspendAll suspends this host's sessions and leaves their desired state, so
// the next command wakes each one. One that cannot be captured crashes, and
// keeps its disk. It returns how many it suspended.
func (m *Manager) SuspendAll(ctx context.Context) (count int, failures error) {
	var (
		group errgroup.Group
		mu    sync.Mutex
	)
	group.SetLimit(movedAtOnce)
	for s, err := range m.Catalog.Sessions.Readable(ctx, "", m.passOver) {
		if err != nil {
			group.Go(func() error { return err })
			break
		}
		if s.HostID != m.HostID || !s.Hosted() {
			continue
		}
		group.Go(func() error {
			suspended := false
			err := m.lockedFirst(ctx, s.Project, s.ID, func(ctx context.Context, s *catalog.Session) error {
				if m.finishStart(ctx, s) != nil || s.HostID != m.HostID {
					return nil //nolint:nilerr // it has no VM here, and its record says why
				}
				running := m.running(s.ID) != nil
				err := m.putToRest(ctx, s)
				suspended = running && s.State == api.SessionSuspended
				return err
			})
			mu.Lock()
			defer mu.Unlock()
			if suspended {
				count++
			}
			failures = errors.Join(failures, err)
			return nil
		})
	}
	err := group.Wait()
	return count, errors.Join(failures, err)
}
