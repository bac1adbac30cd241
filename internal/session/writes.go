package session

import (
	"context"
	"errors"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// inheritWrites stages a fork, unless it is told otherwise, if its source was staged
// at the checkpoint or is now. A fork must not be a way round staging.
func (m *Manager) inheritWrites(ctx context.Context, s *catalog.Session, c *catalog.Checkpoint, asked api.Writes) error {
	if asked != "" {
		return nil
	}
	source, err := m.Catalog.Sessions.Get(ctx, s.Project, c.CapturedFrom)
	if err != nil && !api.HasCode(err, api.CodeNotFound) {
		return err
	}
	if ledger.WasStaged(c.Marks) || err == nil && source.Staged() {
		s.SetWrites(api.WritesStaged)
	}
	return nil
}

// updateWithWrites applies change, and writes unless that is nil. A session stops being
// staged only if it has no staged write pending at the moment of the commit.
func (m *Manager) updateWithWrites(ctx context.Context, project, ref string, writes *api.Writes, change func(*catalog.Session) error) (*catalog.Session, error) {
	if writes == nil {
		return m.Catalog.Sessions.Update(ctx, project, ref, change)
	}
	for {
		before, err := m.Catalog.Sessions.Get(ctx, project, ref)
		if err != nil {
			return nil, err
		}
		var when catalog.Conditions
		if before.Staged() && *writes != api.WritesStaged {
			when, err = m.Ledger.CheckNothingStaged(ctx, before)
			if err != nil {
				return nil, err
			}
		}
		updated, err := m.Catalog.Sessions.UpdateIf(ctx, project, before.ID, when, func(s *catalog.Session) error {
			if s.Staged() != before.Staged() {
				return catalog.ErrCondition
			}
			s.SetWrites(*writes)
			return change(s)
		})
		if !errors.Is(err, catalog.ErrCondition) {
			return updated, err
		}
	}
}

// checkWrites keeps a guest that was staged from carrying on in a session that is not.
// A promoted one is staged again by such a rollback.
func checkWrites(s *catalog.Session, c *catalog.Checkpoint) error {
	if ledger.WasStaged(c.Marks) && !s.Staged() && !s.Promoted {
		return api.Errorf(api.CodeWrongState, "checkpoint %q was taken with its writes staged, and session %q writes directly: fork the checkpoint, or first run `cairn session update %[2]s --writes staged`", c.Name, s.Name)
	}
	return nil
}

// Rouse wakes a session that is idle, or keeps a running one awake, so that its guest
// can hear of a decision. It leaves one that is suspended or has crashed as it is.
func (m *Manager) Rouse(ctx context.Context, project, id string) error {
	s, err := m.Catalog.Sessions.Get(ctx, project, id)
	if err != nil || s.DesiredState != api.DesiredActive || !s.Alive() || s.State == crashed {
		return err
	}
	err = m.Use(ctx, project, id, func(execution.Guest) error { return nil })
	if isAway(err) {
		return nil // it has been started on another host
	}
	return err
}
