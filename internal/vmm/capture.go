package vmm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// Sealed is an instant of a machine that has not been stored yet. Dropping it
// loses nothing: the next capture includes its changes.
type Sealed struct {
	memory, disk pager.Layer
	state        []byte
}

// Captured is a stored instant of a machine.
type Captured struct {
	snapshot.Images
	// Platform is the running VMM's, whose binary may since have been upgraded.
	Platform                  snapshot.Platform
	ChangedBytes, StoredBytes int64
}

// changesFile is the file through which changed memory reaches the pager.
func (m *Machine) changesFile() string {
	if m.host.Driver.PrivateMemory() {
		return FileChanges
	}
	return FileMemory
}

// Ready fails, with the cause, while the guest is waiting for the store or for disk space.
func (m *Machine) Ready(ctx context.Context) error {
	return cmp.Or(m.host.Pager.Ready(ctx, m.volume(FileMemory)), m.host.Pager.Ready(ctx, m.volume(FileDisk)))
}

// Flush hands the pager what the kernel has cached. Calling it while the guest
// still runs leaves little for the pause.
func (m *Machine) Flush() error { return errors.Join(m.flushMemory(), m.jail.sync(FileDisk)) }

func (m *Machine) flushMemory() error {
	if m.host.Driver.PrivateMemory() {
		return m.jail.unstage()
	}
	return m.jail.sync(FileMemory)
}

// Dial returns a connection to the VMM, which the caller must close.
func (m *Machine) Dial(ctx context.Context) (Control, error) { return m.host.Driver.Dial(ctx, m.jail) }

// Seal takes the device state, the changed memory and the disk of a machine.
// Since its last Seal it must have been flushed, and control prepared and paused.
func (m *Machine) Seal(ctx context.Context, control Control) (sealed Sealed, err error) {
	var group errgroup.Group
	shared := !m.host.Driver.PrivateMemory()
	if shared {
		group.Go(func() error { return Await(ctx, m.flushMemory) }) // which leaves only what saving itself dirties
	}
	err = m.save(ctx, control)
	if err := errors.Join(err, group.Wait()); err != nil {
		return sealed, err
	}
	// A resumed guest cannot change what was saved of private memory, so Commit seals that.
	if shared {
		group.Go(func() (err error) {
			if err := Await(ctx, m.flushMemory); err != nil {
				return err
			}
			sealed.memory, err = m.host.Pager.Seal(ctx, m.volume(FileMemory))
			return err
		})
	}
	group.Go(func() (err error) {
		// The kernel caches nothing of a disk.
		sealed.disk, err = m.host.Pager.Seal(ctx, m.volume(FileDisk))
		return err
	})
	sealed.state, err = m.jail.readState()
	err = errors.Join(err, group.Wait())
	return sealed, err
}

func (m *Machine) save(ctx context.Context, control Control) error {
	ctx, cancel := m.whileWorking(ctx, ErrHung)
	defer cancel()
	err := control.Save(ctx)
	if err == nil {
		return nil
	}
	// An error that has the cause also says which step it cut short.
	if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
		err = cause
	}
	return fmt.Errorf("save the VM: %w", err)
}

// Commit stores what the latest Seal took. The machine may be running again.
func (m *Machine) Commit(ctx context.Context, sealed Sealed) (Captured, error) {
	var platform snapshot.Platform
	if err := m.jail.recall(notePlatform, &platform); err != nil {
		return Captured{}, err
	}
	var memory, disk pager.Committed
	var state store.Image
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if sealed.memory, err = m.sealedMemory(ctx, sealed); err != nil {
			return err
		}
		memory, err = m.host.Pager.Commit(ctx, m.volume(m.changesFile()), sealed.memory)
		return err
	})
	group.Go(func() (err error) {
		disk, err = m.host.Pager.Commit(ctx, m.volume(FileDisk), sealed.disk)
		return err
	})
	group.Go(func() (err error) {
		state, err = m.host.Store.Put(ctx, bytes.NewReader(sealed.state))
		return err
	})
	if err := group.Wait(); err != nil {
		return Captured{}, fmt.Errorf("store the snapshot: %w", err)
	}
	return Captured{
		Images:       snapshot.Images{Memory: memory.Image, Disk: disk.Image, State: state},
		Platform:     platform,
		ChangedBytes: memory.ChangedBytes + disk.ChangedBytes,
		StoredBytes:  memory.StoredBytes + disk.StoredBytes,
	}, nil
}

// sealedMemory finishes what Seal leaves undone for private memory.
func (m *Machine) sealedMemory(ctx context.Context, sealed Sealed) (pager.Layer, error) {
	if !m.host.Driver.PrivateMemory() {
		return sealed.memory, nil
	}
	// This is not given up on, as it must not overlap the next capture.
	if err := m.flushMemory(); err != nil {
		return 0, err
	}
	return m.host.Pager.Seal(ctx, m.volume(FileChanges))
}

// Unseal gives up the seals that have not been committed, for which the pager
// would go on keeping every page that the guest overwrites. Nothing is lost: the
// next Commit includes their changes, and frees them if this could not.
func (m *Machine) Unseal(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, HangTimeout/12)
	defer cancel()
	for _, file := range []string{m.changesFile(), FileDisk} {
		_ = m.host.Pager.Unseal(ctx, m.volume(file)) // an earlier release's pager has no such call
	}
}

// Uncommitted returns the machine's latest stored images, and the size of what
// it had written to since by its latest Seal.
func (m *Machine) Uncommitted(ctx context.Context) (snapshot.Images, int64, error) {
	if err := m.jail.unstage(); err != nil {
		return snapshot.Images{}, 0, err
	}
	memory, memoryBytes, memoryErr := m.host.Pager.Pending(ctx, m.volume(m.changesFile()))
	disk, diskBytes, diskErr := m.host.Pager.Pending(ctx, m.volume(FileDisk))
	return snapshot.Images{Memory: memory, Disk: disk}, memoryBytes + diskBytes, errors.Join(memoryErr, diskErr)
}

// ErrDiskUnreadable is for a disk that fails on this host, before the store is involved.
var ErrDiskUnreadable = errors.New("the disk cannot be read")

// Salvage ends the VMM and stores its disk, with all that the guest had
// fsynced. base is the disk that the machine started from.
func (m *Machine) Salvage(ctx context.Context, base store.Image) (store.Image, error) {
	m.Halt()
	return m.StoreDisk(ctx, base)
}

// StoreDisk stores the disk as a loss of power would now leave it. The machine may be running.
func (m *Machine) StoreDisk(ctx context.Context, base store.Image) (store.Image, error) {
	id := m.volume(FileDisk)
	// A pager that has restarted holds the volume's files, but has not opened it.
	_, err := m.host.Pager.Stats(ctx, id)
	if err != nil {
		_, err = m.host.Pager.Open(ctx, pager.Spec{ID: id, Kind: pager.Disk, Base: base})
	}
	var layer pager.Layer
	if err == nil {
		layer, err = m.host.Pager.Seal(ctx, id)
	}
	if pager.Refused(err) {
		err = fmt.Errorf("%w: %w", ErrDiskUnreadable, err)
	}
	if err != nil {
		return store.Image{}, cmp.Or(context.Cause(ctx), err)
	}
	committed, err := m.host.Pager.Commit(ctx, id, layer)
	return committed.Image, err
}
