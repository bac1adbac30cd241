package vmm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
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
	Images
	// Platform is the running VMM's, whose binary may since have been upgraded.
	Platform                  Platform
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

// Flush writes back what the kernel has cached. Calling it while the guest
// still runs leaves little for the pause.
func (m *Machine) Flush() error {
	return errors.Join(m.jail.sync(m.changesFile()), m.jail.sync(FileDisk))
}

// Pause stops the guest's processors.
func (m *Machine) Pause(ctx context.Context) error { return m.host.Driver.Pause(ctx, m.jail) }

// Resume undoes Pause.
func (m *Machine) Resume(ctx context.Context) error { return m.host.Driver.Resume(ctx, m.jail) }

// Seal takes the device state, the changed memory and the disk of a paused machine.
func (m *Machine) Seal(ctx context.Context) (sealed Sealed, err error) {
	if err := m.host.Driver.Save(ctx, m.jail); err != nil {
		return sealed, fmt.Errorf("save the VM: %w", err)
	}
	if err := m.Flush(); err != nil {
		return sealed, err
	}
	if sealed.state, err = m.jail.readState(); err != nil {
		return sealed, err
	}
	if sealed.memory, err = m.host.Pager.Seal(ctx, m.volume(m.changesFile())); err != nil {
		return sealed, err
	}
	sealed.disk, err = m.host.Pager.Seal(ctx, m.volume(FileDisk))
	return sealed, err
}

// Commit stores what was sealed. The machine may be running again.
func (m *Machine) Commit(ctx context.Context, sealed Sealed) (Captured, error) {
	var platform Platform
	if err := m.jail.recall(notePlatform, &platform); err != nil {
		return Captured{}, err
	}
	var memory, disk pager.Committed
	var state store.Image
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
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
		Images:       Images{Memory: memory.Image, Disk: disk.Image, State: state},
		Platform:     platform,
		ChangedBytes: memory.ChangedBytes + disk.ChangedBytes,
		StoredBytes:  memory.StoredBytes + disk.StoredBytes,
	}, nil
}

// Uncommitted returns the machine's latest stored images, and the size of what
// it had written to since by its latest Seal.
func (m *Machine) Uncommitted(ctx context.Context) (Images, int64, error) {
	memory, memoryBytes, memoryErr := m.host.Pager.Pending(ctx, m.volume(m.changesFile()))
	disk, diskBytes, diskErr := m.host.Pager.Pending(ctx, m.volume(FileDisk))
	return Images{Memory: memory, Disk: disk}, memoryBytes + diskBytes, errors.Join(memoryErr, diskErr)
}

// Salvage ends the VMM and stores its disk, with all that the guest had
// fsynced. base is the disk that the machine started from.
func (m *Machine) Salvage(ctx context.Context, base store.Image) (store.Image, error) {
	m.Kill()
	id := m.volume(FileDisk)
	// A pager that has restarted holds the volume's files, but has not opened it.
	if _, err := m.host.Pager.Stats(ctx, id); err != nil {
		if _, err := m.host.Pager.Open(ctx, pager.Spec{ID: id, Kind: pager.Disk, Base: base}); err != nil {
			return store.Image{}, err
		}
	}
	layer, err := m.host.Pager.Seal(ctx, id)
	if err != nil {
		return store.Image{}, err
	}
	committed, err := m.host.Pager.Commit(ctx, id, layer)
	return committed.Image, err
}
