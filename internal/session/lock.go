package session

import (
	"context"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tracing"
)

var errInterrupted = api.Errorf(api.CodeWrongState, "the session is being deleted, or has expired")

// interruptible is work that another operation can cut short, by session ID.
// The session's lock makes each the only one of its ID.
type interruptible struct{ cancels sync.Map }

func (i *interruptible) begin(ctx context.Context, id string) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	i.cancels.Store(id, cancel)
	return ctx, func() {
		i.cancels.Delete(id)
		cancel(nil)
	}
}

func (i *interruptible) interrupt(id string) {
	if cancel, ok := i.cancels.Load(id); ok {
		cancel.(context.CancelCauseFunc)(errInterrupted)
	}
}

// operation is something done to a session, with its latest record.
type operation func(context.Context, *catalog.Session) error

// locked calls do on a session, which no other operation changes meanwhile.
// Once do has begun, the caller's leaving does not interrupt it. hostd's stopping
// does, and so may the end of the session: see lockToEnd.
func (m *Manager) locked(ctx context.Context, project, ref string, do operation) error {
	return m.lockedBy(ctx, project, ref, m.locks.Lock, m.reconciled(do))
}

// lockedFirst is locked, ahead of the operations that are waiting.
func (m *Manager) lockedFirst(ctx context.Context, project, ref string, do operation) error {
	return m.lockedBy(ctx, project, ref, m.locks.LockFirst, m.reconciled(do))
}

func (m *Manager) reconciled(do operation) operation {
	return func(ctx context.Context, s *catalog.Session) error {
		ctx, done := m.operations.begin(ctx, s.ID)
		defer done()
		// A crash that a request comes upon is not its caller's doing.
		if err := m.reconcile(catalog.WithActor(ctx, catalog.ActorHostd), s); err != nil {
			return err
		}
		return do(ctx, s)
	}
}

func (m *Manager) lockedBy(ctx context.Context, project, ref string, lock func(context.Context, string) (func(), error), do operation) error {
	leave, err := m.Tasks.Enter()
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
	return do(m.lasting(ctx), s)
}

// lasting returns a context that outlives the request of ctx, and acts for its caller.
func (m *Manager) lasting(ctx context.Context) context.Context {
	return catalog.WithActor(tracing.Carry(m.ctx, ctx), catalog.ActorOf(ctx))
}
