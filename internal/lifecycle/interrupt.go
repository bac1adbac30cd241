package lifecycle

import (
	"context"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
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
