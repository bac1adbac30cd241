package store

import (
	"slices"
	"sort"
)

// An extent is the bytes of a pack from start up to end.
type extent struct{ start, end uint32 }

// A blobSet is some of a pack's blobs. Blobs that are written together mostly
// live and die together, so it keeps runs of them rather than each one.
type blobSet struct {
	extents      []extent // sorted, and none touches the next
	count, bytes int64
}

func (b *blobSet) search(offset uint32) int {
	return sort.Search(len(b.extents), func(i int) bool { return b.extents[i].end > offset })
}

func (b *blobSet) has(r ref) bool {
	i := b.search(r.offset)
	return i < len(b.extents) && b.extents[i].start <= r.offset
}

func (b *blobSet) add(r ref) {
	if b.has(r) {
		return
	}
	b.count, b.bytes = b.count+1, b.bytes+int64(r.length)
	joined := extent{r.offset, r.offset + r.length}
	from := b.search(r.offset)
	to := from
	if from > 0 && b.extents[from-1].end == joined.start {
		from--
		joined.start = b.extents[from].start
	}
	if to < len(b.extents) && b.extents[to].start == joined.end {
		joined.end = b.extents[to].end
		to++
	}
	b.extents = slices.Replace(b.extents, from, to, joined)
}

// packSize is the size of a pack that holds just these blobs.
func (b *blobSet) packSize() int64 {
	if b.count == 0 {
		return 0
	}
	return b.bytes + b.count*entrySize + footerSize
}
