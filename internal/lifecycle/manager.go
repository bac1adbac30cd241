// Package lifecycle is what happens to templates, sessions and checkpoints.
//
// Create, resume, rollback and fork are one path: activate. Template build,
// checkpoint and suspend are another: hold, then store. Each operation on a
// session takes that session's lock, and records what it has decided in the
// catalog before acting on it, so that Adopt can finish it after a restart.
// Whatever a crash, a time-out or a deadline leaves to be done, repair does.
//
// In a cluster, only the host that a session's record names may change it, and
// every write compares that. Another host takes a session over only while it is
// at rest, or once its host has been declared dead.
package lifecycle

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/cluster"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// Config is what a Manager works with.
type Config struct {
	HostID   string
	Cluster  *cluster.Cluster
	Catalog  *catalog.Catalog
	Ledger   *ledger.Ledger
	Gateway  *gateway.Gateway
	Machines *vmm.Host
	// Kernel and Agent are needed only to boot, so a host without them can
	// still restore.
	Kernel image.Kernel
	Agent  func() (path string, err error)
	// Staging is where builds unpack images. Adopt empties it.
	Staging string
	// Consoles is where each session's console output is kept.
	Consoles string
	// EgressLogs is the gateway's directory, with an entry for each session.
	EgressLogs string
	// AllowPrivate lists the private ranges that images may be pulled from.
	AllowPrivate []netip.Prefix
	// ScrubInterval is the time between scrubs of the store, or 0 for none.
	ScrubInterval time.Duration
	// SpareVMs is how many berths are kept furnished, for restores to take.
	SpareVMs int
	Log      *slog.Logger
}

// Manager runs one host's sessions. It is safe for concurrent use. Wherever a
// method takes a ref, that is an ID or a name.
type Manager struct {
	Config
	ca string

	// ctx ends at Close. Work that must not stop with its request runs on it.
	ctx   context.Context
	close context.CancelCauseFunc
	tasks sync.WaitGroup
	locks locks
	// operations is what holds each session's lock, and starts is the part of that which starts a VM.
	operations, starts interruptible
	pagerHung          atomic.Bool
	// repairs has the sessions that need looking at, now or at their expiry.
	repairs *queue
	// These bound the VMs that start at once. Beyond one for each core, all of
	// them only finish later. A boot can take minutes, so no restore waits for one.
	restores, boots *semaphore.Weighted
	// spares has no buffer: each keepSpare waits to send its own.
	spares chan *berth
	// consoleMu is held to read or add to a session's console history.
	consoleMu sync.RWMutex

	mu         sync.Mutex
	executions map[string]*execution // by session ID
	builds     map[string]context.CancelCauseFunc
}

var errClosing = api.Errorf(api.CodeUnavailable, "hostd is stopping")

// New returns a manager. Call Adopt before anything else.
func New(config Config) *Manager {
	m := &Manager{
		Config:     config,
		ca:         fmt.Sprintf("%x", sha256.Sum256(config.Gateway.CACert())),
		restores:   semaphore.NewWeighted(int64(max(2, runtime.NumCPU()))),
		boots:      semaphore.NewWeighted(int64(max(2, runtime.NumCPU()))),
		spares:     make(chan *berth),
		executions: map[string]*execution{},
		builds:     map[string]context.CancelCauseFunc{},
	}
	m.repairs = newQueue(m.repair)
	m.ctx, m.close = context.WithCancelCause(context.Background())
	return m
}

// Close abandons the operations under way, and leaves the VMs running.
func (m *Manager) Close() {
	m.mu.Lock()
	m.close(errClosing)
	m.mu.Unlock()
	m.tasks.Wait()
}

// enter counts an operation that Close must wait for.
func (m *Manager) enter() (leave func(), err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return nil, errClosing
	}
	m.tasks.Add(1)
	return m.tasks.Done, nil
}

// background runs task unless the manager has closed.
func (m *Manager) background(task func()) {
	if leave, err := m.enter(); err == nil {
		go func() {
			defer leave()
			task()
		}()
	}
}

// operation is something done to a session, with its latest record.
type operation func(context.Context, *catalog.Session) error

// locked calls do on a session, which no other operation changes meanwhile.
// Once do has begun, the caller's leaving does not interrupt it. Close does, and so
// may the end of the session: see lockToEnd.
func (m *Manager) locked(ctx context.Context, project, ref string, do operation) error {
	return m.lockedBy(ctx, project, ref, m.locks.lock, m.reconciled(do))
}

// lockedFirst is locked, ahead of the operations that are waiting.
func (m *Manager) lockedFirst(ctx context.Context, project, ref string, do operation) error {
	return m.lockedBy(ctx, project, ref, m.locks.lockFirst, m.reconciled(do))
}

func (m *Manager) reconciled(do operation) operation {
	return func(ctx context.Context, s *catalog.Session) error {
		ctx, done := m.operations.begin(ctx, s.ID)
		defer done()
		if err := m.reconcile(ctx, s); err != nil {
			return err
		}
		return do(ctx, s)
	}
}

func (m *Manager) lockedBy(ctx context.Context, project, ref string, lock func(context.Context, string) (func(), error), do operation) error {
	leave, err := m.enter()
	if err != nil {
		return err
	}
	defer leave()
	s, err := m.Catalog.Sessions.Get(ctx, project, ref)
	if err != nil {
		return err
	}
	unlock, err := lock(ctx, s.ID)
	if err != nil {
		return err
	}
	defer unlock()
	if s, err = m.Catalog.Sessions.Get(ctx, project, s.ID); err != nil {
		return err
	}
	if err := m.take(m.ctx, s); err != nil {
		return err
	}
	return do(m.ctx, s)
}

// pinned calls do, which may record references to stored data, with a pin held.
// Collection waits for every pin, so do must never wait for a guest.
func (m *Manager) pinned(ctx context.Context, do func() error) error {
	unpin, err := m.Catalog.Pin(ctx, m.HostID)
	if err != nil {
		return err
	}
	defer unpin()
	return do()
}

// report logs a failure that no caller is waiting to hear of.
func (m *Manager) report(what, id string, err error) {
	if err != nil && m.ctx.Err() == nil {
		m.Log.Error(what, "id", id, "error", err)
	}
}

// passOver logs a record that cannot be read. That is one object's damage, and stops nothing else.
func (m *Manager) passOver(id string, err error) { m.report("read a record", id, err) }

// nothing is for taking a session's lock only so that its record is reconciled.
func nothing(context.Context, *catalog.Session) error { return nil }

// until returns a context that also ends with other, and for the same cause.
func until(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
