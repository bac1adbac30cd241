package vmm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

// ErrExited is the cause of a context from WhileAlive whose VMM has gone.
var ErrExited = errors.New("the VM stopped")

// ErrHung is for a VMM that has left a call unanswered for too long.
var ErrHung = errors.New("the VMM is not answering")

// Machine is one VMM process, its jail and its volumes. Captures of one
// machine must not overlap.
type Machine struct {
	host    *Host
	id      string
	jail    *Jail
	claim   claim
	hold    string   // the held capture to start from, if any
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
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), HangTimeout/12)
	defer cancel()
	memory, disk, _ := m.Stats(ctx) // the volumes may never have opened, or the pager may hang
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

// Panicked reports whether the console ends with a kernel's panic.
func (m *Machine) Panicked() bool {
	return strings.Contains(m.jail.lastLines(), "Kernel panic - not syncing")
}

// Ping fails with ErrHung if the VMM does not answer. It must not overlap a capture.
func (m *Machine) Ping(ctx context.Context) error {
	ctx, cancel := m.Patient(ctx, HangTimeout/10, ErrHung)
	defer cancel()
	control, err := m.Dial(ctx)
	// Its queue of connections fills up with those that were given up on.
	if errors.Is(err, syscall.EAGAIN) {
		return ErrHung
	}
	if err == nil {
		defer control.Close()
		err = control.Prepare(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Kill ends the VMM, waits until it has exited, and leaves its volumes.
func (m *Machine) Kill() {
	if m.process != nil {
		m.process.kill()
	}
}

// Halt is Kill, but waits only for a moment, and reports whether the VMM has
// exited. One that is waiting for the pager cannot, though it runs its guest no more.
func (m *Machine) Halt() (exited bool) {
	if m.process == nil {
		return true
	}
	_ = m.process.Kill() // it may have exited already
	select {
	case <-m.process.exited:
		return true
	case <-time.After(2 * time.Second):
		return false
	}
}

// Remove ends the VMM and discards its cgroup, jail and volumes, even if ctx has ended.
func (m *Machine) Remove(ctx context.Context) error {
	if !m.Halt() {
		_ = m.closeVolumes(ctx) // this fails the requests that it waits for, and is repeated below
		m.Kill()
	}
	m.host.release(m.id)
	err := errors.Join(m.claim.Cgroup.Remove(), m.jail.unmount())
	if err == nil {
		err = os.RemoveAll(m.jail.Dir)
	}
	return errors.Join(err, m.closeVolumes(ctx))
}

func (m *Machine) closeVolumes(ctx context.Context) (err error) {
	for _, file := range []string{FileMemory, FileChanges, FileDisk} {
		err = errors.Join(err, m.host.Pager.Close(context.WithoutCancel(ctx), m.volume(file)))
	}
	return err
}
