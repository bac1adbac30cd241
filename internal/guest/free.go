package guest

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// The control calls with which a capture leaves out what the guest has freed.
const (
	// CallFreed answers one byte, with a bit for each Medium that is worth a CallFree.
	CallFreed = "freed"
	// CallFree takes a Medium in one byte, and answers the fields of Free.
	CallFree = "free"
)

// Medium is a guest's memory or its disk. Several can be joined with |.
type Medium byte

// The media.
const (
	Memory Medium = 1 << iota
	Disk
)

// MaxExtents is the most that one answer names. Those of memory are at least 16 KiB each.
const MaxExtents = 1 << 16

// Extent is the bytes from Start up to End.
type Extent struct{ Start, End int64 }

// Free is parts of a Medium, each of which was free at some moment during the call.
// The guest may have used any of them since.
type Free struct {
	// Extents are in rising order. For memory they are physical addresses.
	Extents []Extent
	// Top is the address at which memory ends, and 0 for the disk.
	Top int64
}

// Message is the answer to CallFree: Top, and then the extents' bounds, in eight bytes each.
func (f Free) Message() Message {
	bounds := make([]byte, 0, 16*len(f.Extents))
	for _, e := range f.Extents {
		bounds = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(bounds, uint64(e.Start)), uint64(e.End))
	}
	return Message{nil, binary.BigEndian.AppendUint64(nil, uint64(f.Top)), bounds}
}

func parseFree(results Message) (Free, error) {
	top, bounds := results.Field(0), results.Field(1)
	if len(top) != 8 || len(bounds)%16 != 0 || len(bounds) > 16*MaxExtents {
		return Free{}, errBadMessage
	}
	free := Free{Top: int64(binary.BigEndian.Uint64(top))}
	for done := uint64(0); len(bounds) > 0; bounds = bounds[16:] {
		start, end := binary.BigEndian.Uint64(bounds), binary.BigEndian.Uint64(bounds[8:])
		if start < done || end <= start || end > math.MaxInt64 {
			return Free{}, errBadMessage
		}
		free.Extents, done = append(free.Extents, Extent{int64(start), int64(end)}), end
	}
	return free, nil
}

// Freed returns the media of which the guest has freed much since it was last asked
// what is Free. For an agent that is too old to say, that is none.
func (c *Client) Freed(ctx context.Context) (Medium, error) {
	results, err := c.ask(ctx, CallFreed)
	if len(results.Field(0)) == 1 {
		return Medium(results[0][0]), nil
	}
	if api.HasCode(err, api.CodeInvalid) {
		return 0, nil
	}
	return 0, err
}

// Free has the guest search one Medium, while its workload runs.
func (c *Client) Free(ctx context.Context, medium Medium) (Free, error) {
	line, err := c.Dial(ctx)
	if err != nil {
		return Free{}, err
	}
	defer line.Close()
	results, err := line.exchangeUpTo(ctx, Message{[]byte(CallFree), {byte(medium)}}, maxMessageBytes)
	if err != nil {
		return Free{}, err
	}
	return parseFree(results)
}
