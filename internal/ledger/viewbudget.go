package ledger

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

const (
	// recordBytes is about what a view spends on an action, besides its longer texts.
	recordBytes = 1536
	// smallViewBytes is what every execution may keep, whatever the others have.
	smallViewBytes = 256 << 10
	// maxLargeLoads bounds the views that are reading more than a page at once.
	maxLargeLoads = 2
)

func (r *record) bytes() int64 {
	return int64(recordBytes + len(r.Path) + len(r.Operation) + len(r.Key) + len(r.Detail) + 64*len(r.TargetSums))
}

// viewBudget bounds the memory of all of a host's views. A view is only a copy
// of what is stored, so one that is shed costs its guest time and nothing else.
type viewBudget struct {
	mu sync.Mutex
	// large has the size of each view that is not small.
	large map[*Execution]int64
}

// fitView sheds views, the largest first, until the host is within its budget.
// One view that is over it alone stays. The caller has the turn.
func (e *Execution) fitView() {
	b := &e.l.views
	e.mu.Lock()
	var size int64
	if e.view != nil && !e.closed {
		size = e.view.bytes
	}
	e.mu.Unlock()

	b.mu.Lock()
	defer b.mu.Unlock()
	if size <= smallViewBytes {
		delete(b.large, e)
		return
	}
	b.large[e] = size
	excess := -e.l.cfg.ViewBytes
	for _, size := range b.large {
		excess += size
	}
	if excess <= 0 {
		return
	}
	largestFirst := func(x, y *Execution) int { return cmp.Compare(b.large[y], b.large[x]) }
	yields := false
	for _, other := range slices.SortedFunc(maps.Keys(b.large), largestFirst) {
		switch {
		case other == e || excess <= 0:
		case other.shedIfIdle():
			excess -= b.large[other]
			delete(b.large, other)
		case b.large[other] >= size:
			yields = true
		}
	}
	if excess > 0 && yields {
		e.shed()
		delete(b.large, e)
	}
}

func (e *Execution) shedIfIdle() bool {
	select {
	case e.turn <- struct{}{}:
		e.shed()
		<-e.turn
		return true
	default:
		return false
	}
}

// shed drops the actions that are not being answered. The next decision reads
// them again. The caller has the turn.
func (e *Execution) shed() {
	e.mu.Lock()
	defer e.mu.Unlock()
	v, open := e.view, map[ref]*record{}
	for at := range v.open {
		if r := v.unseen[at]; r != nil {
			open[at] = r
		}
	}
	v.unseen, e.known.intakes = open, map[string]*intake{}
	v.reindex()
}

// Close gives the execution's memory back to the host. Sends that were claimed
// carry on, and are recorded.
func (e *Execution) Close() {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	b := &e.l.views
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.large, e)
}
