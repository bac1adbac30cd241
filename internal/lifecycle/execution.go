package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/failpoint"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/gateway"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/image"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/metrics"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/network"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/vmm"
)

// These are generous, as they must hold under emulation on a busy host.
const (
	startTimeout     = 5 * time.Minute
	agentTimeout     = time.Minute
	onRestoreTimeout = 5 * time.Minute
)

// execution is one VM with its network, its agent and its way out.
type execution struct {
	id        string
	project   string           // set once it serves
	epoch     int64            // likewise
	snapshot  catalog.Snapshot // what it started from
	namespace *network.Namespace
	machine   *vmm.Machine
	agent     *guest.Client
	port      *gateway.Port // nil in a template's build
	stages    []api.Stage   // of its restore

	// ctx ends with the VMM or the manager, and its cause says which.
	ctx context.Context
	end context.CancelCauseFunc
	// thawed is taken once by each start of a command, and whole by a capture.
	thawed *semaphore.Weighted
	// learned is the working set that this execution showed, for its snapshots to inherit.
	learned atomic.Pointer[store.Image]

	// template returns the name of the one that its agent came from. It is set once it serves.
	template func() string
	// held is true during a hold, and holds counts them.
	held  atomic.Bool
	holds atomic.Int64
	// silences counts the watcher's latest looks that the guest has not answered.
	silences atomic.Int64
	troubles troubles

	activity     activity
	idleTimeout  atomic.Int64
	reconfigured chan struct{}
}

const wholly = math.MaxInt64

func (m *Manager) newExecution(id string, snapshot catalog.Snapshot, namespace *network.Namespace, machine *vmm.Machine) *execution {
	e := &execution{
		id: id, snapshot: snapshot, namespace: namespace, machine: machine,
		agent: guest.NewClient(namespace.Dial), thawed: semaphore.NewWeighted(wholly), reconfigured: make(chan struct{}, 1),
	}
	// The cause given to end must win over the VMM's exit, which follows it.
	var ending context.Context
	ending, e.end = context.WithCancelCause(m.ctx)
	e.ctx, _ = machine.WhileAlive(ending) // end releases it
	m.background(func() { m.trimConsole(e) })
	return e
}

// launch describes how to start an execution.
type launch struct {
	*berth
	snapshot catalog.Snapshot
	identity api.Identity
	// format fills a blank disk.
	format func(ctx context.Context, disk string) error
	// formatTime is added to startTimeout.
	formatTime time.Duration
	// attach runs before the workload does.
	attach func(*execution) error
	stages *metrics.Stages
}

// launch restores or boots a VM, and shakes hands with its agent, which thaws
// the workload. If it fails, it leaves nothing, of the berth either.
func (m *Manager) launch(ctx context.Context, l launch) (*execution, error) {
	slots := m.restores
	if !l.snapshot.Live() {
		slots = m.boots
	}
	if err := slots.Acquire(ctx, 1); err != nil {
		m.vacate(l.berth)
		return nil, context.Cause(ctx)
	}
	release := sync.OnceFunc(func() { slots.Release(1) })
	defer release()
	if l.snapshot.Live() {
		// A guest that stalls its handshake must not keep its neighbours from starting.
		defer time.AfterFunc(vmm.HangTimeout/2, release).Stop()
	}
	l.stages.Done("queue")
	limit := startTimeout + l.formatTime
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("%s passed", limit))
	defer cancel()

	if err := m.load(ctx, l); err != nil {
		m.vacate(l.berth)
		return nil, err
	}
	failpoint.Hit(ctx, PointRestoreLoaded)
	e := m.newExecution(l.id, l.snapshot, l.namespace, l.machine)
	if err := m.greet(ctx, e, l); err != nil {
		return nil, m.abandon(e, err)
	}
	l.stages.Done("handshake")
	return e, nil
}

// load furnishes the berth first, so that a VMM can be starting while the snapshot is looked up.
func (m *Manager) load(ctx context.Context, l launch) error {
	if err := m.furnish(ctx, l.berth); err != nil {
		return err
	}
	l.stages.Done("prepare")
	spec, err := m.machineSpec(ctx, l)
	if err != nil {
		return err
	}
	if err := l.machine.Start(ctx, spec); err != nil {
		return guestFailed(err)
	}
	l.stages.Done("load")
	return nil
}

func (m *Manager) machineSpec(ctx context.Context, l launch) (vmm.Spec, error) {
	spec := vmm.Spec{Images: l.snapshot.Images, Shape: vmm.Shape{VCPUs: l.snapshot.VCPUs, MemoryMiB: l.snapshot.Memory.Size >> 20}}
	if l.snapshot.Live() {
		spec.Prefetch, spec.ReadAhead = m.workingSet(ctx, l.snapshot), l.snapshot.WorkingSetIsOwn
		return spec, nil
	}
	agent, err := m.bootFiles()
	spec.Kernel, spec.Format = m.Kernel.Path, m.withModules(l.format)
	spec.Initramfs = func(w io.Writer) error { return image.Initramfs(w, m.Kernel, agent) }
	return spec, err
}

// bootFiles checks the kernel, and returns the agent's path.
func (m *Manager) bootFiles() (string, error) {
	agent, err := m.Agent()
	if err := errors.Join(m.Kernel.Check(), err); err != nil {
		return "", api.Errorf(api.CodeHostNotReady, "%v", err)
	}
	return agent, nil
}

func (m *Manager) greet(ctx context.Context, e *execution, l launch) error {
	ctx, cancel := until(ctx, e.ctx)
	defer cancel()
	if l.attach != nil {
		if err := l.attach(e); err != nil {
			return err
		}
	}
	if l.snapshot.Live() {
		return e.agent.Handshake(ctx, l.identity, nil)
	}
	if err := e.agent.AwaitBoot(ctx); err != nil {
		return fmt.Errorf("the guest did not boot with %d MiB of memory: %w", l.snapshot.Memory.Size>>20, err)
	}
	return e.agent.Handshake(ctx, l.identity, m.Gateway.CACert())
}

// abandon stops an execution that never served, and explains why.
func (m *Manager) abandon(e *execution, cause error) error {
	cause = guestFailed(e.machine.Explain(m.ctx, cause))
	m.stop(e, cause)
	return cause
}

// guestFailed gives an error a code, unless it has one.
func guestFailed(err error) error {
	if _, ok := errors.AsType[*api.Problem](err); ok {
		return err
	}
	return api.Errorf(api.CodeGuestFailed, "%v", err)
}

// disconnect ends the VMM and its network. Calls under way fail with cause.
func (e *execution) disconnect(cause error) {
	e.end(cause)
	e.machine.Halt()
	if e.port != nil {
		e.port.Close()
	}
	e.agent.Close()
	_ = e.namespace.Destroy() // at worst it lingers for a few minutes, unseen
}

// stop ends an execution and discards all that it had not stored.
func (m *Manager) stop(e *execution, cause error) {
	e.disconnect(cause)
	m.remove(e.id, e.machine)
}

// command is argv in the workload's environment, with extra variables over it.
func (e *execution) command(argv []string, extra ...map[string]string) api.CommandCreate {
	env := map[string]string{}
	for _, layer := range append([]map[string]string{e.snapshot.Workload.Env}, extra...) {
		maps.Copy(env, layer)
	}
	return e.asWorkload(api.CommandCreate{Command: argv, Env: env})
}

// asWorkload gives a command the image's user and working directory, unless it has its own.
func (e *execution) asWorkload(create api.CommandCreate) api.CommandCreate {
	create.User = cmp.Or(create.User, e.snapshot.Workload.User)
	if !path.IsAbs(create.Dir) {
		create.Dir = path.Join(e.snapshot.Workload.Dir, create.Dir)
	}
	return create
}

// run runs one of the template's commands, and fails with its output unless it succeeds.
func (e *execution) run(ctx context.Context, what string, create api.CommandCreate) error {
	ctx, cancel := until(ctx, e.ctx)
	defer cancel()
	result, err := e.agent.Run(ctx, create)
	return outcome(what, result, err)
}

func outcome(what string, result guest.Result, err error) error {
	switch {
	case err != nil:
		err = fmt.Errorf("%s: %w", what, err)
	case result.ExitCode != 0:
		err = fmt.Errorf("%s exited with code %d", what, result.ExitCode)
	default:
		return nil
	}
	return withOutput(err, "it", result.Tail)
}

func withOutput(err error, who string, output []byte) error {
	if lines := vmm.LastLines(output); lines != "" {
		return fmt.Errorf("%w\n%s last printed:\n%s", err, who, lines)
	}
	return err
}

// startWorkload starts the template's long-running command, if it has one.
func (e *execution) startWorkload(ctx context.Context, env ...map[string]string) error {
	if len(e.snapshot.Workload.Start) == 0 {
		return nil
	}
	ctx, cancel := until(ctx, e.ctx)
	defer cancel()
	create := e.command(e.snapshot.Workload.Start, env...)
	create.Detach = true
	_, err := e.agent.Start(ctx, guest.WorkloadID, create)
	return outcome("start", guest.Result{}, err)
}
