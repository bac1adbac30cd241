package pager

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sort"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// A Watch names a moment since which the pager has noted the writes to a volume.
type Watch uint64

var (
	errWatchEnded = errors.New("its watch is unknown, or was replaced by a later one: watch it again")
	errReadOnly   = errors.New("it is read-only, and has nothing to discard")
)

// Watch begins to note which chunks of a volume are written, in place of any earlier watch.
func (c *Client) Watch(ctx context.Context, id string) (Watch, error) {
	resp, err := c.call(ctx, request{Op: opWatch, Spec: Spec{ID: id}})
	return resp.Watch, err
}

// Discard turns the whole chunks within free into zeros, which are neither stored nor
// fetched, and ends the watch. It spares any chunk that has been written since the
// watch began. So the VM may run throughout, if each range was free at some moment
// after that. The ranges must be in rising order. Earlier seals keep their content.
func (c *Client) Discard(ctx context.Context, id string, since Watch, free []Range) error {
	_, err := c.call(ctx, request{Op: opDiscard, Spec: Spec{ID: id}, Watch: since, Free: free})
	return err
}

type watch struct {
	id      Watch
	written bitmap // chunks
}

func (v *volume) beginWatch() (Watch, error) {
	if v.live == nil {
		return 0, errReadOnly
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.watch = &watch{id: Watch(rand.Uint64() | 1), written: bitmap{}}
	return v.watch.id, nil
}

// chunkSpans is runs of chunk numbers in rising order, each from its first up to its end.
type chunkSpans [][2]int64

func wholeChunks(ranges []Range, size int64) (spans chunkSpans, _ error) {
	var done int64
	for _, r := range ranges {
		if r.Offset < done || r.Length < 0 || r.Length > size-r.Offset {
			return nil, fmt.Errorf("the %d bytes at offset %d are out of order, or outside its %d bytes", r.Length, r.Offset, size)
		}
		done = r.Offset + r.Length
		if first, end := ceilDiv(r.Offset, store.ChunkSize), done/store.ChunkSize; first < end {
			spans = append(spans, [2]int64{first, end})
		}
	}
	return spans, nil
}

func (s chunkSpans) overlaps(first, end int64) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i][1] > first })
	return i < len(s) && s[i][0] < end
}

// discardStep is how many chunks are cleared at once, while the VM's own requests wait.
const discardStep = 64

// discard takes time for the chunks that hold something, not for the size of the ranges.
func (v *volume) discard(ctx context.Context, since Watch, free []Range) error {
	v.mu.RLock()
	w := v.watch
	v.mu.RUnlock()
	if w == nil || w.id != since {
		return errWatchEnded
	}
	defer v.endWatch(w)
	spans, err := wholeChunks(free, v.size)
	if err != nil {
		return err
	}
	occupied, err := v.occupied(ctx, spans.overlaps)
	if err != nil {
		return err
	}
	zeros := make([]byte, discardStep*store.ChunkSize)
	var end int64
	for first := range occupied.all() {
		if first < end || !spans.overlaps(first, first+1) {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		end = first + 1
		for end < first+discardStep && occupied.has(end) && spans.overlaps(end, end+1) {
			end++
		}
		if err := v.clearUnwritten(w, first, end, zeros); err != nil {
			return err
		}
	}
	return nil
}

func (v *volume) endWatch(w *watch) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.watch == w {
		v.watch = nil
	}
}

func (v *volume) clearUnwritten(w *watch, first, end int64, zeros []byte) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.watch != w {
		return errWatchEnded // and so it has missed writes
	}
	spared := func(chunk int64) bool { return w.written.has(chunk) || v.live.isBlank(chunk) }
	return runs(first, end, spared, func(first, end int64, spared bool) error {
		if spared {
			return nil
		}
		return v.writePages(zeros[:(end-first)*store.ChunkSize], first*pagesPerChunk)
	})
}
