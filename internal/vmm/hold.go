package vmm

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/snapshot"
)

// holdOf names the pager's hold of one of a held capture's files. The disk's has the device state as its note.
func holdOf(name, file string) string { return name + "." + file }

// Hold has the pager keep what the latest Seal took, for other machines to start from.
// If it fails, as with an earlier release's pager, the caller can still Commit, and must Release.
func (m *Machine) Hold(ctx context.Context, sealed Sealed, name string) (platform snapshot.Platform, err error) {
	if err := m.jail.recall(notePlatform, &platform); err != nil {
		return platform, err
	}
	if err := m.host.Pager.Hold(ctx, m.volume(FileDisk), sealed.disk, holdOf(name, FileDisk), sealed.state); err != nil {
		return platform, err
	}
	memory, err := m.sealedMemory(ctx, sealed)
	if err != nil {
		return platform, err
	}
	return platform, m.host.Pager.Hold(ctx, m.volume(m.changesFile()), memory, holdOf(name, FileMemory), nil)
}

// UseHold makes Start take a held capture in place of its spec's images, which give only the sizes.
func (m *Machine) UseHold(name string) { m.hold = name }

// Holds returns the names of the held captures.
func (h *Host) Holds(ctx context.Context) ([]string, error) {
	names, err := h.Pager.Holds(ctx)
	if pager.Refused(err) {
		return nil, nil // an earlier release's pager has none
	}
	for i, name := range names {
		names[i], _, _ = strings.Cut(name, ".")
	}
	return slices.Compact(names), err
}

// CommitHold stores a held capture. It fails with pager.ErrNotOpen if that is lost.
func (h *Host) CommitHold(ctx context.Context, name string) (c Captured, _ error) {
	state, err := h.Pager.Note(ctx, holdOf(name, FileDisk))
	if err != nil {
		return c, err
	}
	// This is small, and so finds out cheaply that the store is down.
	if c.State, err = h.Store.Put(ctx, bytes.NewReader(state)); err != nil {
		return c, err
	}
	var memory, disk pager.Committed
	group, ctx := errgroup.WithContext(ctx)
	for file, result := range map[string]*pager.Committed{FileMemory: &memory, FileDisk: &disk} {
		group.Go(func() (err error) {
			*result, err = h.Pager.CommitHold(ctx, holdOf(name, file))
			return err
		})
	}
	err = group.Wait()
	c.Memory, c.Disk = memory.Image, disk.Image
	c.ChangedBytes, c.StoredBytes = memory.ChangedBytes+disk.ChangedBytes, memory.StoredBytes+disk.StoredBytes
	return c, err
}

// Rebase makes the machines of a held capture page from its stored images. One that is lost has no machines.
func (h *Host) Rebase(ctx context.Context, name string, to snapshot.Images) error {
	err := h.Pager.Rebase(ctx, holdOf(name, FileDisk), to.Disk)
	if err == nil {
		err = h.Pager.Rebase(ctx, holdOf(name, FileMemory), to.Memory)
	}
	if errors.Is(err, pager.ErrNotOpen) {
		return nil
	}
	return err
}

// Release ends a held capture, if there is one.
func (h *Host) Release(ctx context.Context, name string) error {
	err := h.Pager.Release(ctx, holdOf(name, FileMemory))
	if err == nil {
		err = h.Pager.Release(ctx, holdOf(name, FileDisk))
	}
	if pager.Refused(err) {
		return nil // an earlier release's pager has none
	}
	return err
}
