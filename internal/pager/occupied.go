package pager

import (
	"context"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// Occupied returns ranges, in rising order and in whole MiB, outside which a writable volume has only zeros.
func (c *Client) Occupied(ctx context.Context, id string) ([]Range, error) {
	resp, err := c.call(ctx, request{Op: opOccupied, Spec: Spec{ID: id}})
	return resp.Occupied, err
}

// occupied returns the chunks that have been written, and those that are wanted and that the base has.
func (v *volume) occupied(ctx context.Context, wanted func(first, end int64) bool) (bitmap, error) {
	if v.live == nil {
		return nil, errReadOnly
	}
	root, err := v.base.stored()
	if err != nil {
		return nil, err
	}
	chunks := v.writtenChunks()
	err = v.base.source.Occupied(ctx, root, wanted, func(chunk int64) { chunks.add(chunk) })
	return chunks, err
}

func (v *volume) occupiedRanges(ctx context.Context) (ranges []Range, _ error) {
	const unit = 1 << 20
	chunks, err := v.occupied(ctx, func(_, _ int64) bool { return true })
	end := int64(-1)
	for chunk := range chunks.all() {
		start := chunk * store.ChunkSize / unit * unit
		if start > end {
			ranges = append(ranges, Range{Offset: start})
		}
		end = start + unit
		last := &ranges[len(ranges)-1]
		last.Length = end - last.Offset
	}
	return ranges, err
}
