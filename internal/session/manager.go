// Package session is what happens to sessions.
//
// Four files hold the rules:
//
//	state.go    the table of legal changes. Nothing else sets a session's state
//	record.go   how a session's host writes such a change, comparing host and epoch
//	next.go     which step brings a session closer to what its record asks
//	repair.go   the loop that takes those steps
//
// Each request has a file of its own, such as suspend.go. It takes the session's
// lock, and records what it has decided before it acts, so that a repair can
// finish it after a crash. Create, resume, rollback and fork all end in start.go.
//
// In a cluster, only the host that a session's record names may change its
// state, though any host may change its settings. Another host takes a session
// over only while it has no VM, or once its host has been declared dead or, if it
// is automatic, has fenced it: see fence.go and recover.go.
package session

import (
	"context"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/checkpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/logship"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/placement"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pool"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

// Config is what a Manager works with.
type Config struct {
	HostID      string
	Cluster     *cluster.Cluster
	Catalog     *catalog.Catalog
	Store       *store.Store
	Ledger      *ledger.Ledger
	Gateway     *gateway.Gateway
	Executions  execution.Runner
	Placer      *placement.Placer
	Checkpoints *checkpoint.Keeper
	Tasks       *tasks.Group
	// Pools may be nil.
	Pools *pool.Keeper
	// ShuttingDown leaves automatic recoveries to the next hostd.
	ShuttingDown bool
	// Key seals the sessions' variables.
	Key *keyring.Key
	// Consoles is where each session's serial log is kept.
	Consoles string
	// EgressLogs is the gateway's directory, with an entry for each session.
	EgressLogs string
	// ShipLogs makes both logs follow a session to other hosts.
	ShipLogs bool
}

// Manager runs one host's sessions. It is safe for concurrent use. Wherever a
// method takes a ref, that is an ID or a name.
type Manager struct {
	Config
	// Attach is Gateway.Attach. A test whose executions have no network namespace wraps it, before Adopt.
	Attach func(context.Context, gateway.Attachment) (*gateway.Port, error)
	// ctx ends when hostd stops.
	ctx   context.Context
	locks tasks.Locks
	// operations is what holds each session's lock, and starts is the part of that which starts a VM.
	operations, starts interruptible
	// startEnds has a channel for each session that start is working on, which is closed when it returns.
	startEnds sync.Map
	// repairs has the sessions that need looking at, now or later.
	repairs *queue
	// turns bounds, for the steps that many sessions may need at once, how many are under way.
	turns map[step]*semaphore.Weighted
	// consoleMu is held to read or add to a session's serial log.
	consoleMu sync.RWMutex
	// shipper is nil without ShipLogs.
	shipper *logship.Shipper

	mu  sync.Mutex
	vms map[string]*vm // by session ID
	// crashed has the executions whose remains are kept for their disks, by session ID.
	crashed map[string]crash
}

type crash struct{ project, executionID string }

// vm is an execution that serves a session.
type vm struct {
	execution.Execution
	project   string
	epoch     int64
	clearance *clearance
	// fenced is true while Manager.fence runs. Manager.mu guards it.
	fenced bool
	points points
	// timedAt is the revision of the record that gave it its idle time-out. Manager.mu guards it.
	timedAt int64
	// restAfter puts off another try at a suspend that its deadline asks for. Manager.mu guards it.
	restAfter time.Time
}

// New returns a manager. Call Adopt before anything else.
func New(config Config) *Manager {
	m := &Manager{Config: config, ctx: config.Tasks.Context(), vms: map[string]*vm{}, crashed: map[string]crash{}}
	m.repairs = newQueue(m.repair)
	m.shipper = m.newShipper()
	atOnce := int64(max(4, runtime.NumCPU()))
	m.turns = map[step]*semaphore.Weighted{stepPoint: semaphore.NewWeighted(atOnce), stepRecover: semaphore.NewWeighted(atOnce)}
	m.Attach = config.Gateway.Attach
	return m
}

// vmOf returns a session's execution, or nil.
func (m *Manager) vmOf(sessionID string) *vm {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.vms[sessionID]
}

// withdraw stops offering a session's execution to commands, and returns it.
func (m *Manager) withdraw(sessionID string) *vm {
	m.mu.Lock()
	defer m.mu.Unlock()
	v := m.vms[sessionID]
	delete(m.vms, sessionID)
	return v
}

// stopVM stops a session's execution, if it has one. why completes the
// sentence "session X …" for the callers that it interrupts.
func (m *Manager) stopVM(s *catalog.Session, why string) {
	if v := m.withdraw(s.ID); v != nil {
		m.saveConsole(s.ID, v)
		execution.Stop(v, api.Errorf(api.CodeWrongState, "session %q %s", s.Name, why))
		m.Tasks.Log.Info("session "+why, "project", s.Project, "session", s.ID, "execution", v.ID())
	}
}

// pinned calls do, which may record references to stored data, and must never wait for a guest.
func (m *Manager) pinned(ctx context.Context, do func() error) error {
	return m.Catalog.WithPin(ctx, m.HostID, do)
}
