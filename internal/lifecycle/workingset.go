package lifecycle

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// learnAfter is how much of an execution's life counts as its restore.
const learnAfter = 3 * time.Second

var errNothingToLearn = errors.New("nothing to learn")

// workingSet returns what to prefetch. A restore works without it.
func (m *Manager) workingSet(ctx context.Context, snapshot catalog.Snapshot) (set vmm.WorkingSet) {
	if snapshot.WorkingSet.Size == 0 {
		return set
	}
	data, err := m.Machines.Store.ReadAll(store.WithoutSearch(ctx), snapshot.WorkingSet)
	if err == nil {
		err = catalog.Decode([]byte("of a working set"), data, &set)
	}
	m.report("read a working set", digest(snapshot), err)
	return set
}

// learnLater records what the first real restore of a template or a checkpoint touched.
func (m *Manager) learnLater(e *execution, s catalog.Session) {
	if s.Snapshot.WorkingSetIsOwn || !s.Snapshot.Live() {
		return
	}
	m.background(func() {
		select {
		case <-e.ctx.Done():
		case <-time.After(learnAfter):
			err := m.learn(e, &s)
			if e.ctx.Err() == nil && !errors.Is(err, errNothingToLearn) && !api.HasCode(err, api.CodeNotFound) {
				m.report("record a working set", s.ID, err)
			}
		}
	})
}

func (m *Manager) learn(e *execution, s *catalog.Session) error {
	memory, disk, err := e.machine.Stats(e.ctx)
	if err != nil {
		return err
	}
	data, err := catalog.Encode(vmm.WorkingSet{Memory: memory.Touched, Disk: disk.Touched})
	if err != nil {
		return err
	}
	unpin, err := m.Catalog.Pin(e.ctx, m.HostID)
	if err != nil {
		return err
	}
	defer unpin()
	set, err := m.Machines.Store.Put(e.ctx, strings.NewReader(data))
	if err != nil {
		return err
	}
	e.learned.Store(&set)
	return m.teach(e.ctx, s, set)
}

// teach gives a working set to the template or the checkpoint that s started from.
func (m *Manager) teach(ctx context.Context, s *catalog.Session, set store.Image) error {
	give := func(snapshot *catalog.Snapshot) error {
		if snapshot == nil || snapshot.WorkingSetIsOwn || snapshot.Images != s.Snapshot.Images {
			return errNothingToLearn
		}
		snapshot.WorkingSet, snapshot.WorkingSetIsOwn = set, true
		return nil
	}
	if s.ParentID != "" {
		_, err := m.Catalog.Checkpoints.Update(ctx, s.Project, s.ParentID, func(c *catalog.Checkpoint) error { return give(&c.Snapshot) })
		return err
	}
	template, err := m.Catalog.FindTemplate(ctx, s.Project, s.TemplateID) // it may be another project's
	if err != nil {
		return err
	}
	_, err = m.Catalog.Templates.Update(ctx, template.Project, template.ID, func(t *catalog.Template) error { return give(t.Snapshot) })
	return err
}
