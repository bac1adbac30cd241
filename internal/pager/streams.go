package pager

import (
	"cmp"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// These count chunks.
const (
	// streamSlack allows for reads that the kernel issues together and that arrive out of order.
	streamSlack = 128 << 10 / store.ChunkSize
	// A stream is read ahead, by as much as it has read so far, once it is this long.
	minStream    = 256 << 10 / store.ChunkSize
	maxReadAhead = 8 << 20 / store.ChunkSize
)

// A stream is reads that follow each other through a volume.
type stream struct {
	start, end int64 // what has been read
	ahead      int64 // the end of what has been read ahead
	usedAt     int64
}

// streams follows the latest few, since a guest does several things at once. Its owner does the locking.
type streams struct {
	recent [8]stream
	clock  int64
}

// observe notes a read of the chunks from first up to end. It returns the length
// of the stream that this continues, and the chunks to read ahead, if any.
func (s *streams) observe(first, end int64) (length, from, to int64) {
	s.clock++
	i := slices.IndexFunc(s.recent[:], func(r stream) bool {
		return r.usedAt > 0 && first >= r.end-streamSlack && first <= r.end+streamSlack
	})
	if i < 0 {
		oldest := slices.MinFunc(s.recent[:], func(a, b stream) int { return cmp.Compare(a.usedAt, b.usedAt) })
		s.recent[slices.Index(s.recent[:], oldest)] = stream{first, end, end, s.clock}
		return 0, 0, 0
	}
	r := &s.recent[i]
	r.end, r.usedAt = max(r.end, end), s.clock
	length = r.end - r.start
	// Topping up only when half is used keeps the requests large.
	if window := min(length, maxReadAhead); length >= minStream && r.ahead-r.end <= window/2 {
		from, r.ahead = max(r.ahead, r.end), r.end+window
		return length, from, r.ahead
	}
	return length, 0, 0
}
