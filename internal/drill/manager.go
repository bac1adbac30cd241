package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/session"
)

// retention is how long a report waits for someone to delete it.
const retention = catalog.RequestRetention

var (
	errCancelled = errors.New("it was cancelled")
	errStopped   = api.Errorf(api.CodeUnavailable, "hostd stopped during the drill: run it again")
)

// Manager runs one host's drills. It is safe for concurrent use.
type Manager struct {
	sessions *session.Manager
	catalog  *catalog.Catalog
	key      *keyring.Key
	log      *slog.Logger

	mu      sync.Mutex
	closed  bool
	running map[string]*task // by drill ID
}

type task struct {
	cancel context.CancelCauseFunc
	ended  chan struct{}
}

// Open returns a manager, having ended and tidied the drills that the previous
// hostd left. sessions must have adopted its VMs, and must outlast Close.
func Open(ctx context.Context, sessions *session.Manager, key *keyring.Key) *Manager {
	m := &Manager{sessions: sessions, catalog: sessions.Catalog, key: key, log: sessions.Tasks.Log, running: map[string]*task{}}
	m.sweep(ctx)
	return m
}

// Close ends the drills under way, and waits until they have been tidied.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	var tasks []*task
	for _, t := range m.running {
		t.cancel(errStopped)
		tasks = append(tasks, t)
	}
	m.mu.Unlock()
	for _, t := range tasks {
		<-t.ended
	}
}

// Create records a drill, and runs it in the background. The request must have
// been validated.
func (m *Manager) Create(ctx context.Context, project string, create api.DrillCreate, request catalog.Request) (*catalog.Drill, error) {
	template, err := m.catalog.FindTemplate(ctx, project, create.TemplateID)
	if err != nil {
		return nil, err
	}
	if template.State != api.TemplateReady {
		return nil, api.Errorf(api.CodeWrongState, "template %q is %s, and a drill needs one that is ready", template.Name, template.State)
	}
	policy, err := m.catalog.Policies.Get(ctx, project, create.PolicyID)
	if err != nil {
		return nil, err
	}
	if err := checkRuleNames(create, policy.Name, policy.Rules()); err != nil {
		return nil, err
	}
	script, err := newScript(create, policy.Rules())
	if err != nil {
		return nil, fmt.Errorf("policy %q cannot be applied: %w", policy.Name, err)
	}
	record := &catalog.Drill{
		HostID: m.sessions.HostID,
		Meta:   m.catalog.Drills.NewMeta(project, api.Naming{}), TemplateID: template.ID, PolicyID: policy.ID,
		Command: create.Command, Write: max(create.Write, 1), Timeout: cmp.Or(create.Timeout, api.DefaultDrillTimeout),
		State: api.DrillRunning, Cases: []catalog.DrillCase{}, Planned: len(plan(create)),
	}
	running, end, err := m.begin(record.ID)
	if err != nil {
		return nil, err
	}
	created, err := m.catalog.Drills.Create(ctx, record, request)
	if err != nil || created != record {
		end()
		return created, err
	}
	d := &drill{m: m, report: *record, create: create, rules: withLongestWait(policy.Rules()), script: script}
	go func() {
		defer end()
		m.sweep(running)
		if err := d.run(running); err != nil {
			fail(&d.report, cmp.Or(context.Cause(running), err))
		}
		m.finish(context.WithoutCancel(running), d.report)
	}()
	return record, nil
}

func (m *Manager) begin(id string) (_ context.Context, end func(), _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil, nil, api.Errorf(api.CodeUnavailable, "hostd is stopping")
	}
	ctx, cancel := context.WithCancelCause(catalog.WithReason(context.Background(), "drill"))
	t := &task{cancel: cancel, ended: make(chan struct{})}
	m.running[id] = t
	return ctx, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.running, id)
		cancel(nil)
		close(t.ended)
	}, nil
}

func (m *Manager) task(id string) *task {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.running[id]
}

// Delete cancels a drill if it is running, and returns once nothing of it is left.
func (m *Manager) Delete(ctx context.Context, project, ref string) error {
	record, err := m.catalog.Drills.Get(ctx, project, ref)
	if err != nil {
		return err
	}
	if record.State == api.DrillRunning && record.HostID != m.sessions.HostID {
		return api.Errorf(api.CodeWrongState, "drill %s is running on host %s: cancel it there", record.ID, record.HostID)
	}
	ctx = context.WithoutCancel(ctx)
	if t := m.task(record.ID); t != nil {
		t.cancel(errCancelled)
		<-t.ended
	}
	if err := m.tidy(ctx, project, record.ID); err != nil {
		return err
	}
	return m.catalog.Drills.Delete(ctx, project, record.ID, nil)
}

// finish tidies first, so that a caller who sees a final state finds nothing left.
func (m *Manager) finish(ctx context.Context, report catalog.Drill) {
	untidy := m.tidy(ctx, report.Project, report.ID)
	if untidy != nil {
		m.log.Error("remove a drill's objects", "id", report.ID, "error", untidy)
	}
	err := m.store(ctx, report, untidy == nil)
	if api.HasCode(err, api.CodeTooLarge) {
		// Its callers must still learn that it has ended.
		report.Cases = []catalog.DrillCase{}
		fail(&report, fmt.Errorf("its report could not be kept, so select fewer cases: %w", err))
		err = m.store(ctx, report, untidy == nil)
	}
	if err != nil && !api.HasCode(err, api.CodeNotFound) {
		m.log.Error("record a drill's end", "id", report.ID, "error", err)
	}
}

func (m *Manager) store(ctx context.Context, report catalog.Drill, tidy bool) error {
	_, err := m.catalog.Drills.Update(ctx, report.Project, report.ID, func(record *catalog.Drill) error {
		report.Stored, report.Tidy = record.Stored, tidy
		*record = report
		return nil
	})
	return err
}

func fail(report *catalog.Drill, cause error) {
	report.State, report.Summary = api.DrillFailed, "the drill did not finish: "+clip(cause.Error(), maxOutputBytes)
}

// sweep finishes this host's drills that were cut short, and deletes old reports.
func (m *Manager) sweep(ctx context.Context) {
	for listed, err := range m.catalog.Drills.Select(ctx, catalog.Query{HostID: m.sessions.HostID}, nil) {
		if err == nil && m.task(listed.ID) == nil {
			err = m.sweepOne(ctx, listed.Project, listed.ID)
		}
		if err != nil && ctx.Err() == nil && !api.HasCode(err, api.CodeNotFound) {
			m.log.Error("look for abandoned drills", "error", err)
		}
	}
}

func (m *Manager) sweepOne(ctx context.Context, project, id string) error {
	// It is read again, since it may have ended by itself after it was listed.
	record, err := m.catalog.Drills.Get(ctx, project, id)
	switch {
	case err != nil:
		return err
	case !record.Tidy:
		if record.State == api.DrillRunning {
			fail(record, errStopped)
		}
		m.finish(ctx, *record)
	case time.Since(record.CreatedAt) > retention:
		return m.catalog.Drills.Delete(ctx, project, id, nil)
	}
	return nil
}
