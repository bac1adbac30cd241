package vmm

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
)

// A guest's memory is in its file in order, but has a gap for devices among its addresses.
const (
	gapStart = 3 << 30
	gapEnd   = 4 << 30
	gap      = gapEnd - gapStart
)

// Discard leaves out of later captures what find says is free in the memory or the
// disk, which then reads as zeros. The guest runs meanwhile, and may take any of it
// back. But to use it the guest must write to it. A write that reaches the pager before
// the discard is spared, and one that reaches it later replaces the zeros.
//
// So whatever the pager has yet to receive when this begins is kept, even if it is
// free: the machine should have been flushed, after any HandOver.
func (m *Machine) Discard(ctx context.Context, medium guest.Medium, find func(within []guest.Extent) (guest.Free, error)) error {
	id := m.volume(FileDisk)
	var within []guest.Extent
	if medium == guest.Memory {
		id = m.volume(m.changesFile())
		// Most of a large guest's memory has never been used, and would take as long to search as the rest.
		occupied, err := m.host.Pager.Occupied(ctx, id)
		if err != nil {
			return err
		}
		within = addressesOf(occupied)
	}
	since, err := m.host.Pager.Watch(ctx, id)
	if err != nil {
		return err
	}
	image, _, err := m.host.Pager.Pending(ctx, id)
	if err != nil {
		return err
	}
	free, err := find(within)
	if err != nil {
		return err
	}
	if medium == guest.Memory {
		free.Extents = inMemoryFile(free, image.Size)
	}
	ranges := make([]pager.Range, len(free.Extents))
	for i, e := range free.Extents {
		ranges[i] = pager.Range{Offset: e.Start, Length: e.End - e.Start}
	}
	return m.host.Pager.Discard(ctx, id, since, ranges)
}

func addressesOf(offsets []pager.Range) (addresses []guest.Extent) {
	for _, r := range offsets {
		start, end := r.Offset, r.Offset+r.Length
		if start < gapStart {
			addresses = append(addresses, guest.Extent{Start: start, End: min(end, gapStart)})
		}
		if end > gapStart {
			addresses = append(addresses, guest.Extent{Start: max(start, gapStart) + gap, End: end + gap})
		}
	}
	return addresses
}

// inMemoryFile turns addresses into offsets. It leaves out those above the gap unless
// memory ends where that one gap would put its end, as a wrong guess would lose data.
func inMemoryFile(free guest.Free, size int64) (offsets []guest.Extent) {
	for _, e := range free.Extents {
		switch {
		case e.End <= gapStart:
			offsets = append(offsets, e)
		case e.Start >= gapEnd && free.Top == size+gap:
			offsets = append(offsets, guest.Extent{Start: e.Start - gap, End: e.End - gap})
		}
	}
	return offsets
}

// HoldsChanges is true if the pager receives changed memory only when the VM is paused and saved.
func (m *Machine) HoldsChanges() bool { return m.host.Driver.PrivateMemory() }

// HandOver has the VMM of a machine that HoldsChanges give up the memory that has changed.
// It must have been flushed, and control prepared and paused. The next capture includes it all.
func (m *Machine) HandOver(ctx context.Context, control Control) error { return m.save(ctx, control) }
