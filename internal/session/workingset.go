package session

import (
	"context"
	"errors"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// learnAfter is how much of an execution's life counts as its restore.
const learnAfter = 3 * time.Second

var errNothingToLearn = errors.New("nothing to learn")

// learnLater records what the first real restore of a template or a checkpoint touched.
func (m *Manager) learnLater(e execution.Execution, s catalog.Session) {
	if s.Snapshot.WorkingSetIsOwn || !s.Snapshot.Live() || s.AwaitsStore() {
		return
	}
	m.Tasks.Go(func() {
		select {
		case <-e.Context().Done():
		case <-time.After(learnAfter):
			err := m.pinned(e.Context(), func() error {
				set, err := e.LearnWorkingSet()
				if err != nil {
					return err
				}
				return m.teach(e.Context(), &s, set)
			})
			if e.Context().Err() == nil && !errors.Is(err, errNothingToLearn) && !api.HasCode(err, api.CodeNotFound) {
				m.Tasks.Report("record a working set", s.ID, err)
			}
		}
	})
}

// teach gives a working set to the template or the checkpoint that s started from.
func (m *Manager) teach(ctx context.Context, s *catalog.Session, set store.Image) error {
	give := func(origin *snapshot.Snapshot) error {
		if origin == nil || origin.WorkingSetIsOwn || origin.Images != s.Snapshot.Images {
			return errNothingToLearn
		}
		origin.WorkingSet, origin.WorkingSetIsOwn = set, true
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
