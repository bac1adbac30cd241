package agent

import (
	"errors"
	"os"
	"sync/atomic"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const (
	// worthSearching is how much must have been freed before a capture spends time on finding it.
	worthSearching = 32 << 20
	// leastExtent is the store's chunk. Less than that saves nothing.
	leastExtent = 16 << 10
)

// A medium is memory or the disk.
type medium struct {
	// freed rises by at least as much as becomes free.
	freed func() (int64, error)
	find  func(within []guest.Extent) (guest.Free, error)
	// searched is what freed gave before the last search.
	searched atomic.Int64
}

// media is filled as the guest boots. What the kernel cannot account for is left out.
var media = map[guest.Medium]*medium{}

func watchMedia() error {
	// It stays open, so that it is the disk's filesystem whatever the workload mounts.
	root, err := os.Open("/")
	if err != nil {
		return err
	}
	for name, m := range map[guest.Medium]*medium{
		guest.Memory: {freed: freedMemory, find: findFreeMemory},
		guest.Disk:   {freed: rootFS{root}.freed, find: rootFS{root}.findFree},
	} {
		if freed, err := m.freed(); err == nil {
			m.searched.Store(freed)
			media[name] = m
		}
	}
	return nil
}

func muchFreed() (which guest.Medium) {
	for name, m := range media {
		if freed, err := m.freed(); err == nil && freed-m.searched.Load() >= worthSearching {
			which |= name
		}
	}
	return which
}

func findFree(field, bounds []byte) (guest.Message, error) {
	if len(field) != 1 || media[guest.Medium(field[0])] == nil {
		return nil, api.Errorf(api.CodeInvalid, "this guest's agent cannot search the medium %v", field)
	}
	within, err := guest.ParseExtents(bounds)
	if err != nil {
		return nil, err
	}
	m := media[guest.Medium(field[0])]
	freed, err := m.freed()
	if err != nil {
		return nil, err
	}
	// A search that fails is not repeated at every capture.
	m.searched.Store(freed)
	free, err := m.find(within)
	if errors.Is(err, errEnoughExtents) {
		err = nil
	}
	return free.Message(), err
}

var errEnoughExtents = errors.New("an answer can hold no more extents")

// extend adds an extent to the end of free, unless it is too small or out of order.
func extend(free *guest.Free, start, end int64) error {
	last := len(free.Extents) - 1
	switch {
	case end <= start, last >= 0 && start < free.Extents[last].End:
	case last >= 0 && start == free.Extents[last].End:
		free.Extents[last].End = end
	case len(free.Extents) == guest.MaxExtents:
		return errEnoughExtents
	case end-start >= leastExtent:
		free.Extents = append(free.Extents, guest.Extent{Start: start, End: end})
	}
	return nil
}
