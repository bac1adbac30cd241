package vmm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

// ErrExited is the cause of a context from WhileAlive whose VMM has gone.
var ErrExited = errors.New("the VM stopped")

// Machine is one VMM process, its jail and its volumes. Captures of one
// machine must not overlap.
type Machine struct {
	host    *Host
	id      string
	jail    *Jail
	claim   claim
	process *process // nil if the VMM never started, or was not found
}

func (m *Machine) volume(file string) string { return m.id + "." + file }

// Alive reports whether the VMM runs and the pager still serves its memory.
func (m *Machine) Alive(ctx context.Context) (bool, error) {
	volumes, err := m.host.Pager.List(ctx)
	return m.process != nil && slices.Contains(volumes, m.volume(FileMemory)), err
}

// PID is the VMM's. The machine must be alive.
func (m *Machine) PID() int { return m.process.Pid }

// ConsolePath is the file that the guest's console and the VMM's own errors go to.
func (m *Machine) ConsolePath() string { return m.jail.console() }

// Exited is closed when the VMM ends. It is nil if there is none yet.
func (m *Machine) Exited() <-chan struct{} {
	if m.process == nil {
		return nil
	}
	return m.process.exited
}

// WhileAlive returns a context that also ends when the VMM does.
func (m *Machine) WhileAlive(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-m.process.exited:
			cancel(ErrExited)
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Stats returns what the machine has read of its memory and of its disk.
func (m *Machine) Stats(ctx context.Context) (memory, disk pager.Stats, err error) {
	memory, memoryErr := m.host.Pager.Stats(ctx, m.volume(FileMemory))
	disk, diskErr := m.host.Pager.Stats(ctx, m.volume(FileDisk))
	return memory, disk, errors.Join(memoryErr, diskErr)
}

// Explain adds to err what the pager and the console know about a failure.
func (m *Machine) Explain(ctx context.Context, err error) error {
	memory, disk, _ := m.Stats(context.WithoutCancel(ctx)) // the volumes may never have opened
	for _, fault := range []string{memory.Fault, disk.Fault} {
		if fault != "" {
			err = fmt.Errorf("%w; its snapshot could not be read: %s", err, fault)
		}
	}
	if lines := m.jail.lastLines(); lines != "" {
		err = fmt.Errorf("%w\nthe console's last lines:\n%s", err, lines)
	}
	return err
}

// Kill ends the VMM, and leaves its volumes.
func (m *Machine) Kill() {
	if m.process != nil {
		m.process.kill()
	}
}

// Remove ends the VMM and discards its cgroup, jail and volumes, even if ctx has ended.
func (m *Machine) Remove(ctx context.Context) error {
	m.Kill()
	m.host.release(m.id)
	err := errors.Join(m.claim.Cgroup.Remove(), m.jail.unmount())
	if err == nil {
		err = os.RemoveAll(m.jail.Dir)
	}
	for _, file := range []string{FileMemory, FileChanges, FileDisk} {
		err = errors.Join(err, m.host.Pager.Close(context.WithoutCancel(ctx), m.volume(file)))
	}
	return err
}
