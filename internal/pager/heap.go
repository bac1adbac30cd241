package pager

import (
	"math"
	"runtime"
	"runtime/debug"
	"time"
)

const (
	// trimAfter is how long the pager keeps the buffers of its last restore or capture.
	trimAfter = 10 * time.Second
	// gcPercent is half of Go's default. The heap is mostly buffers, which cost a collection nothing.
	gcPercent = 50
	// heapLimit makes collections come sooner when the caches are full. It bounds only
	// garbage: buffers that are in use have bounds of their own, and may exceed it.
	heapLimit = 224 << 20
)

// limitHeap keeps any limit that GOMEMLIMIT has set. It returns its undo.
func limitHeap() func() {
	percent, limit := debug.SetGCPercent(gcPercent), debug.SetMemoryLimit(-1)
	if limit == math.MaxInt64 {
		debug.SetMemoryLimit(heapLimit)
	}
	return func() {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}
}

// trimHeap returns what a burst left, which an idle Go process would keep for minutes.
func trimHeap() {
	runtime.GC() // a pool is emptied by the second collection
	debug.FreeOSMemory()
}
