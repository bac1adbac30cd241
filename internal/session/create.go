package session

import (
	"cmp"
	"context"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
)

// Create records a session or a fork, which its host starts in the background.
func (m *Manager) Create(ctx context.Context, project string, create api.SessionCreate, request catalog.Request) (*catalog.Session, error) {
	if create.CheckpointID == "" {
		return m.create(ctx, project, create, request, m.fromTemplate, m.Catalog.CreateSession)
	}
	return m.create(ctx, project, create, request, m.fromCheckpoint, m.Catalog.CreateSession)
}

// An origin gives a new session what it starts from.
type origin func(context.Context, *catalog.Session, api.SessionCreate) error

// An admitter records a new session, if its project's quotas allow.
type admitter func(context.Context, *catalog.Session, catalog.Request) (*catalog.Session, error)

func (m *Manager) create(ctx context.Context, project string, create api.SessionCreate, request catalog.Request, from origin, admit admitter) (*catalog.Session, error) {
	ctx, unpin, err := m.Catalog.Pinned(ctx, m.HostID)
	if err != nil {
		return nil, err
	}
	defer unpin()
	s := &catalog.Session{
		HostID:        m.HostID,
		Meta:          m.Catalog.Sessions.NewMeta(project, create.Naming),
		GuestMetadata: create.GuestMetadata,
		FromDisk:      create.FromDisk,
		Limits:        catalog.Limits(create.Limits),
		DesiredState:  cmp.Or(create.DesiredState, api.DesiredActive),
	}
	s.SetWrites(create.Writes)
	s.Trace.Asker = tracing.Parent(ctx)
	s.Protect(&create.CheckpointEvery, &create.Recovery)
	s.Fences = s.Automatic() // it has no execution yet
	if err := from(ctx, s, create); err != nil {
		return nil, err
	}
	if err := m.choosePolicy(ctx, s, create.PolicyID, create.PolicyID == nil && s.SourceID != ""); err != nil {
		return nil, err
	}
	if err := m.addEnv(s, create.Env); err != nil {
		return nil, err
	}
	if err := moveDeadline(s, &create.DeadlineIn, &create.OnDeadline); err != nil {
		return nil, err
	}
	event := Create
	if s.DesiredState == api.DesiredSuspended {
		event, s.Started = CreateSuspended, true
	}
	if err := Apply(s, event); err != nil {
		return nil, err
	}
	switch {
	case s.AwaitsStore() && !s.Started:
		err = m.admitHere(ctx, s)
	case create.HostID != "" || !s.Started:
		s.HostID, err = m.Placer.PlaceOn(ctx, inquiry(s), create.HostID)
	}
	if err != nil {
		return nil, err
	}

	unlock, err := m.locks.Lock(ctx, s.ID)
	if err != nil {
		return nil, err
	}
	created, err := admit(ctx, s, request)
	if m.Catalog.Sessions.Landed(ctx, s, err) {
		created, err = s, nil
	}
	m.repairIfUnsure(s, err)
	if err == nil {
		failpoint.Hit(ctx, PointCreateRecorded)
		m.setTimers(created)
	}
	if err != nil || created != s || s.Started || s.HostID != m.HostID {
		unlock()
		return created, err
	}
	own := *s
	m.Tasks.Go(func() {
		defer unlock()
		m.Tasks.Report("start a session", own.ID, m.start(m.lasting(ctx), &own))
	})
	return s, nil
}

func (m *Manager) fromTemplate(ctx context.Context, s *catalog.Session, create api.SessionCreate) error {
	t, err := m.Catalog.FindTemplate(ctx, s.Project, create.TemplateID)
	if err != nil {
		return err
	}
	if t.State != api.TemplateReady {
		return api.Errorf(api.CodeWrongState, "template %q is %s, and a session needs one that is ready", t.Name, t.State)
	}
	ledger, err := m.Catalog.FindLedger(ctx, s.Project, cmp.Or(create.LedgerID, api.DefaultLedger))
	if err != nil {
		return err
	}
	s.TemplateID, s.LedgerID, s.FamilyID = t.ID, ledger.ID, api.NewID("fam")
	from := *t.Snapshot
	from.Workload.Ready = (*snapshot.Ready)(t.Ready)
	if create.FromDisk {
		from = toBoot(from)
	}
	s.RewindTo(from, nil)
	return m.Placer.CanRun(ctx, fmt.Sprintf("template %q", t.Name), s.Snapshot)
}

func (m *Manager) fromCheckpoint(ctx context.Context, s *catalog.Session, create api.SessionCreate) error {
	c, err := m.restorable(ctx, s.Project, create.CheckpointID, create.FromDisk)
	if err != nil {
		return err
	}
	return m.descend(ctx, s, c, create)
}

func (m *Manager) descend(ctx context.Context, s *catalog.Session, c *catalog.Checkpoint, create api.SessionCreate) error {
	s.TemplateID, s.LedgerID, s.FamilyID = c.TemplateID, c.LedgerID, c.FamilyID
	s.CheckpointID, s.ParentID, s.SourceID = c.ID, c.ID, c.CapturedFrom
	s.RewindTo(c.Snapshot, c.Marks)
	s.Environment = c.Environment
	s.LedgerMode = cmp.Or(create.LedgerMode, api.LedgerShared)
	if s.LedgerMode == api.LedgerIndependent {
		s.FamilyID = api.NewID("fam")
	}
	if err := m.inheritWrites(ctx, s, c, create.Writes); err != nil {
		return err
	}
	// A deleted ledger's actions stay for as long as a checkpoint needs them.
	_, err := m.Catalog.Ledgers.Get(ctx, s.Project, s.LedgerID)
	s.LedgerDeleted = api.HasCode(err, api.CodeNotFound)
	if s.LedgerDeleted {
		return nil
	}
	return err
}
