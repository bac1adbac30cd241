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
	// CallFree takes a Medium in one byte and the extents to search, and answers the fields of Free.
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

// Message is the answer to CallFree: Top, in eight bytes, and the extents.
func (f Free) Message() Message {
	return Message{nil, binary.BigEndian.AppendUint64(nil, uint64(f.Top)), encodeExtents(f.Extents)}
}

func parseFree(results Message) (Free, error) {
	if len(results.Field(0)) != 8 {
		return Free{}, errBadMessage
	}
	extents, err := ParseExtents(results.Field(1))
	return Free{extents, int64(binary.BigEndian.Uint64(results[0]))}, err
}

func encodeExtents(extents []Extent) []byte {
	bounds := make([]byte, 0, 16*len(extents))
	for _, e := range extents {
		bounds = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(bounds, uint64(e.Start)), uint64(e.End))
	}
	return bounds
}

// ParseExtents reads a field that has rising bounds, in eight bytes each.
func ParseExtents(bounds []byte) (extents []Extent, _ error) {
	if len(bounds)%16 != 0 || len(bounds) > 16*MaxExtents {
		return nil, errBadMessage
	}
	for done := uint64(0); len(bounds) > 0; bounds = bounds[16:] {
		start, end := binary.BigEndian.Uint64(bounds), binary.BigEndian.Uint64(bounds[8:])
		if start < done || end <= start || end > math.MaxInt64 {
			return nil, errBadMessage
		}
		extents, done = append(extents, Extent{int64(start), int64(end)}), end
	}
	return extents, nil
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

// Free has the guest search one Medium, while its workload runs. Of memory it
// searches only the addresses within, or the first MaxExtents runs of them.
func (c *Client) Free(ctx context.Context, medium Medium, within []Extent) (Free, error) {
	line, err := c.Dial(ctx)
	if err != nil {
		return Free{}, err
	}
	defer line.Close()
	call := Message{[]byte(CallFree), {byte(medium)}, encodeExtents(within[:min(len(within), MaxExtents)])}
	results, err := line.exchangeUpTo(ctx, call, maxMessageBytes)
	if err != nil {
		return Free{}, err
	}
	return parseFree(results)
}
