package execution

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/seriallog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// trimInterval is how often the serial log is cut down, which bounds what a guest can put on the host.
const trimInterval = 5 * time.Second

// wholly is all of VM.thawed.
const wholly = math.MaxInt64

// VM implements Execution.
type VM struct {
	remains
	Agent *guest.Client

	from      snapshot.Snapshot
	namespace *network.Namespace
	port      Port // nil in a template's build
	stages    *metrics.Stages
	observer  Observer // set once it serves

	ctx context.Context
	end context.CancelCauseFunc
	// thawed is taken once by each start of a command, and wholly by a capture.
	thawed *semaphore.Weighted
	// learned is the working set that this execution showed, for its snapshots to inherit.
	learned atomic.Pointer[store.Image]

	// paused is true from Pause to Resume, and pauses counts those.
	paused atomic.Bool
	pauses atomic.Int64
	// fenced is true while Fence runs.
	fenced atomic.Bool
	// silences counts the watcher's latest looks that the guest has not answered.
	silences atomic.Int64
	troubles troubles
	activity *Activity
	usage    usageHistory
}

func (h *Host) newVM(id string, from snapshot.Snapshot, namespace *network.Namespace, machine *vmm.Machine) *VM {
	v := &VM{
		remains: remains{h, id, machine}, from: from, namespace: namespace,
		Agent: guest.NewClient(namespace.Dial), thawed: semaphore.NewWeighted(wholly), activity: NewActivity(),
	}
	// The cause given to end must win over the VMM's exit, which follows it.
	var ending context.Context
	ending, v.end = context.WithCancelCause(h.Tasks.Context())
	v.ctx, _ = machine.WhileAlive(ending) // end releases it
	h.Tasks.Go(v.trimConsole)
	return v
}

// These implement Execution.

func (v *VM) ID() string               { return v.id }
func (v *VM) Context() context.Context { return v.ctx }
func (v *VM) Activity() *Activity      { return v.activity }
func (v *VM) LastRequest() time.Time   { return v.port.LastActive() }
func (v *VM) Interrupt(cause error)    { v.end(cause) }

// Attach calls attach with new sockets in the VM's namespace.
func (v *VM) Attach(attach Attach) (Port, error) {
	tcp, dns, err := v.namespace.Listen()
	if err != nil {
		return nil, err
	}
	port, err := attach(tcp, dns, v.namespace)
	if err != nil {
		tcp.Close()
		dns.Close()
		return nil, err
	}
	return port, nil
}

// Serve implements Execution.
func (v *VM) Serve(observer Observer) {
	v.observer = observer
	v.troubles.shown = observer.Troubles
	v.troubles.found = slices.DeleteFunc(slices.Clone(observer.Troubles), func(t api.Trouble) bool { return t.Code == api.TroublePagerHung })
	v.port.Open()
	v.host.serving.Store(v, nil)
	v.host.Tasks.Go(v.watch)
	v.host.Tasks.Go(func() {
		defer v.host.serving.Delete(v)
		v.checkPager() // it may have been replaced since the launch
		v.watchActivity()
		if errors.Is(context.Cause(v.ctx), vmm.ErrExited) {
			observer.Changed()
		}
	})
}

// Halt implements Execution.
func (v *VM) Halt(cause error) {
	v.end(cause)
	v.machine.Halt()
	if v.port != nil {
		v.port.Close()
	}
	v.Agent.Close()
	_ = v.namespace.Destroy() // at worst it lingers for a few minutes, unseen
}

func (v *VM) trimConsole() {
	for ticks := time.Tick(trimInterval); ; {
		select {
		case <-ticks:
			v.host.Tasks.Report("trim a console's output", v.id, seriallog.Trim(v.ConsolePath()))
		case <-v.ctx.Done():
			return
		}
	}
}
