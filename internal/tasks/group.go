// Package tasks runs the work that outlives a request, and ends it when hostd stops.
package tasks

import (
	"context"
	"log/slog"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// ErrClosing is why a group's context ends.
var ErrClosing = api.Errorf(api.CodeUnavailable, "hostd is stopping")

// A Group is the work of one hostd. It is safe for concurrent use.
type Group struct {
	Log *slog.Logger

	ctx     context.Context
	cancel  context.CancelCauseFunc
	mu      sync.Mutex
	running sync.WaitGroup
}

// New returns a group that is open.
func New(log *slog.Logger) *Group {
	ctx, cancel := context.WithCancelCause(context.Background())
	return &Group{Log: log, ctx: ctx, cancel: cancel}
}

// Context ends at Close. Work that must not stop with its request runs on it.
func (g *Group) Context() context.Context { return g.ctx }

// Closed reports whether Close has been called.
func (g *Group) Closed() bool { return g.ctx.Err() != nil }

// Close abandons the work under way, and waits until it has returned. VMs are left running.
func (g *Group) Close() {
	g.mu.Lock()
	g.cancel(ErrClosing)
	g.mu.Unlock()
	g.running.Wait()
}

// Enter counts an operation that Close must wait for.
func (g *Group) Enter() (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.Closed() {
		return nil, ErrClosing
	}
	g.running.Add(1)
	return g.running.Done, nil
}

// Go runs task in the background, unless the group has closed.
func (g *Group) Go(task func()) {
	if leave, err := g.Enter(); err == nil {
		go func() {
			defer leave()
			task()
		}()
	}
}

// CleanUp is Go for a task that runs even while the group closes. The caller must have entered.
func (g *Group) CleanUp(task func()) { g.running.Go(task) }

// Report logs a failure that no caller is waiting to hear of.
func (g *Group) Report(what, id string, err error) {
	if err != nil && !g.Closed() {
		g.Log.Error(what, "id", id, "error", err)
	}
}

// PassOver logs a record that cannot be read. That is one object's damage, and stops nothing else.
func (g *Group) PassOver(id string, err error) { g.Report("read a record", id, err) }

// Until returns a context that also ends with other, and for the same cause.
func Until(ctx, other context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
