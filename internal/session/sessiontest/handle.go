package sessiontest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/execution"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// handle implements execution.Execution, and execution.Capture too. Of
// execution.Guest it has nothing: tests call Count instead.
type handle struct {
	execution.Guest
	remains
	from     snapshot.Snapshot
	ctx      context.Context
	end      context.CancelCauseFunc
	activity *execution.Activity
	// The machine's lock guards changed, which is set once it serves.
	changed func()
	// captured is the count at the latest pause.
	captured int64
	marks    json.RawMessage
	port     execution.Port
	// gateway is the address of port, if that is real.
	gateway string
}

func (r runner) grasp(vm *model, from snapshot.Snapshot) *handle {
	vm.handle = &handle{remains: remains{r, vm.ID}, from: from, port: noPort{}, activity: execution.NewActivity()}
	vm.handle.ctx, vm.handle.end = context.WithCancelCause(r.ctx)
	return vm.handle
}

// Count runs a command in a session's guest, and returns how many it has run in all.
func Count(g execution.Guest) (count int64, _ error) {
	command, _, err := g.StartCommand(context.Background(), "", api.CommandCreate{}, nil)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(command.ID, 10, 64)
}

// StartCommand refuses what a real guest would make wait.
func (h *handle) StartCommand(context.Context, string, api.CommandCreate, map[string]string) (command api.Command, sent bool, _ error) {
	err := h.running(func(vm *model) {
		vm.count++
		command.ID = fmt.Sprint(vm.count)
	})
	return command, err == nil, err
}

func (h *handle) alive(do func(*model) error) error {
	return h.runner.with(h.id, func(vm *model) error {
		if vm == nil || vm.Exited {
			return vmm.ErrExited
		}
		return do(vm)
	})
}

func (h *handle) ID() string                                                  { return h.id }
func (h *handle) Context() context.Context                                    { return h.ctx }
func (h *handle) Activity() *execution.Activity                               { return h.activity }
func (h *handle) Interrupt(cause error)                                       { h.end(cause) }
func (h *handle) Prevents(context.Context, error) bool                        { return h.ctx.Err() != nil }
func (*handle) Wake(context.Context, func() (map[string]string, error)) error { return nil }
func (*handle) LastRequest() time.Time                                        { return time.Time{} }
func (*handle) LearnWorkingSet() (store.Image, error)                         { return store.Zero(0), nil }
func (*handle) Sync(context.Context) error                                    { return nil }
func (*handle) StoreDisk(context.Context) error                               { return nil }
func (*handle) Abandon()                                                      {}

func (h *handle) Serve(observer execution.Observer) {
	h.runner.mu.Lock()
	defer h.runner.mu.Unlock()
	h.changed = observer.Changed
	h.port.Open()
	if h.gateway != "" {
		for to := range outsideHosts {
			go h.send(to)
		}
	}
	context.AfterFunc(h.ctx, func() {
		if errors.Is(context.Cause(h.ctx), vmm.ErrExited) {
			observer.Changed()
		}
	})
}

func (h *handle) Halt(cause error) {
	h.end(cause)
	defer h.port.Close()
	_ = h.alive(func(vm *model) error { // it may have exited already
		vm.Exited = true
		return nil
	})
}

func (h *handle) Pause() (execution.Capture, error) {
	h.port.Settle(h.ctx)
	h.port.Freeze()
	err := h.alive(func(vm *model) error {
		vm.Paused, h.captured = true, vm.count
		return nil
	})
	if err == nil {
		h.marks, err = h.port.Marks(h.ctx)
	}
	if err != nil {
		h.Resume()
	}
	return h, err
}

func (h *handle) Resume() {
	defer h.port.Thaw()
	_ = h.alive(func(vm *model) error { // one that has exited stays so
		vm.Paused = false
		return nil
	})
}

func (h *handle) Store(context.Context) (snapshot.Captured, error) {
	if h.runner.StoreIsDown.Load() {
		return snapshot.Captured{}, errors.New("the store is down")
	}
	s := h.from
	s.Disk, s.State = store.Zero(h.captured), store.Zero(1)
	return snapshot.Captured{Snapshot: s, Marks: h.marks}, nil
}

func (h *handle) Unstored(context.Context) (snapshot.Images, int64, error) {
	return h.from.Images, 0, nil
}
