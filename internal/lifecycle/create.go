package lifecycle

import (
	"cmp"
	"context"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

// CreateSession records a session or a fork, which its host starts in the background.
func (m *Manager) CreateSession(ctx context.Context, project string, create api.SessionCreate, request catalog.Request) (*catalog.Session, error) {
	ctx, unpin, err := m.Catalog.Pinned(ctx, m.HostID)
	if err != nil {
		return nil, err
	}
	defer unpin()
	s := &catalog.Session{
		HostID:        m.HostID,
		Meta:          m.Catalog.Sessions.NewMeta(project, create.Naming),
		GuestMetadata: create.GuestMetadata,
		Limits:        catalog.Limits(create.Limits),
		DesiredState:  cmp.Or(create.DesiredState, api.DesiredActive),
	}
	from := m.fromTemplate
	if create.CheckpointID != "" {
		from = m.fromCheckpoint
	}
	if err := from(ctx, s, create); err != nil {
		return nil, err
	}
	if err := m.choosePolicy(ctx, s, create.PolicyID, create.PolicyID == nil && s.SourceID != ""); err != nil {
		return nil, err
	}
	event := session.Create
	if s.DesiredState == api.DesiredSuspended {
		event, s.Started = session.CreateSuspended, true
	}
	if err := session.Apply(s, event); err != nil {
		return nil, err
	}
	if create.HostID != "" || !s.Started {
		if s.HostID, err = m.placeNew(ctx, s, create.HostID); err != nil {
			return nil, err
		}
	}

	unlock, err := m.locks.lock(ctx, s.ID)
	if err != nil {
		return nil, err
	}
	created, err := m.Catalog.CreateSession(ctx, s, request)
	if landed(ctx, m.Catalog.Sessions, s, err) {
		created, err = s, nil
	}
	m.repairIfUnsure(s, err)
	if err == nil {
		failpoint.Hit(ctx, PointCreateRecorded)
		m.scheduleExpiry(created)
	}
	if err != nil || created != s || s.Started || s.HostID != m.HostID {
		unlock()
		return created, err
	}
	starting := *s
	m.background(func() {
		defer unlock()
		m.report("start a session", starting.ID, m.activate(m.ctx, &starting))
	})
	return s, nil
}

// landed reports whether a create that timed out was committed all the same.
// A retry would find that record, and nobody would be starting it.
func landed[T any, P catalog.Record[T]](ctx context.Context, table *catalog.Table[T, P], record P, err error) bool {
	if !api.HasCode(err, api.CodeUnavailable) {
		return false
	}
	_, err = table.Get(context.WithoutCancel(ctx), record.Metadata().Project, record.Metadata().ID)
	return err == nil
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
	s.RewindTo(*t.Snapshot, nil)
	return m.canRun(fmt.Sprintf("template %q", t.Name), s.Snapshot)
}

func (m *Manager) fromCheckpoint(ctx context.Context, s *catalog.Session, create api.SessionCreate) error {
	c, err := m.restorable(ctx, s.Project, create.CheckpointID)
	if err != nil {
		return err
	}
	s.TemplateID, s.LedgerID, s.FamilyID = c.TemplateID, c.LedgerID, c.FamilyID
	s.CheckpointID, s.ParentID, s.SourceID = c.ID, c.ID, c.CapturedFrom
	s.RewindTo(c.Snapshot, c.Marks)
	s.LedgerMode = cmp.Or(create.LedgerMode, api.LedgerShared)
	if s.LedgerMode == api.LedgerIndependent {
		s.FamilyID = api.NewID("fam")
	}
	// A deleted ledger's actions stay for as long as a checkpoint needs them.
	_, err = m.Catalog.Ledgers.Get(ctx, s.Project, s.LedgerID)
	s.LedgerDeleted = api.HasCode(err, api.CodeNotFound)
	if s.LedgerDeleted {
		return nil
	}
	return err
}

// restorable returns a checkpoint that some host can start from.
func (m *Manager) restorable(ctx context.Context, project, ref string) (*catalog.Checkpoint, error) {
	c, err := m.Catalog.Checkpoints.Get(ctx, project, ref)
	if err != nil {
		return nil, err
	}
	if !c.DeletedAt.IsZero() {
		return nil, api.Errorf(api.CodeWrongState, "checkpoint %q is in the trash: run `cairn checkpoint undelete %s` first", c.Name, c.ID)
	}
	return c, m.canRun(fmt.Sprintf("checkpoint %q", c.Name), c.Snapshot)
}

// choosePolicy gives s the policy that ref names, or its source's if inherit
// is set. With neither it changes nothing.
func (m *Manager) choosePolicy(ctx context.Context, s *catalog.Session, ref *string, inherit bool) error {
	if inherit {
		if s.SourceID == "" {
			return api.Errorf(api.CodeInvalid, "session %q is not a fork, so it has no policy to inherit", s.Name)
		}
		latest, err := m.latestPolicy(ctx, s.Project, s.SourceID)
		if err != nil {
			return err
		}
		ref = &latest
	}
	if ref == nil {
		return nil
	}
	s.PolicyID, s.PolicyInherited = "", inherit
	if *ref == "" {
		return nil
	}
	policy, err := m.Catalog.Policies.Get(ctx, s.Project, *ref)
	if err == nil {
		s.PolicyID = policy.ID
	}
	if inherit && api.HasCode(err, api.CodeNotFound) {
		return nil
	}
	return err
}

// lastPolicyKey holds the policy that a session had when it was deleted. A
// checkpoint's own copy could predate a tightening.
func lastPolicyKey(project, sessionID string) string {
	return lastPolicyPrefix + project + "/" + sessionID
}

func (m *Manager) latestPolicy(ctx context.Context, project, sessionID string) (policyID string, err error) {
	source, err := m.Catalog.Sessions.Get(ctx, project, sessionID)
	if api.HasCode(err, api.CodeNotFound) {
		_, err = m.Catalog.Load(ctx, lastPolicyKey(project, sessionID), &policyID)
		return policyID, err
	}
	if err != nil {
		return "", err
	}
	return source.PolicyID, nil
}
