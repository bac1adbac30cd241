package pager

import (
	"bytes"
	"errors"

	"golang.org/x/sync/semaphore"
)

// maxHeldPages bounds the held pages of all volumes together.
const maxHeldPages = 128 << 20 / pageSize

var errCannotHold = errors.New("the pager can hold no more pages in memory")

// held is the pages that an overlay's file has refused. Its owner does the locking.
// A nil one has none, and takes none.
type held struct {
	pages map[int64][]byte
	room  *semaphore.Weighted // counts pages, for the whole pager
}

func (h *held) all() map[int64][]byte {
	if h == nil {
		return nil
	}
	return h.pages
}

// keep takes all of the pages in p, which begin with number first, or none.
func (h *held) keep(p []byte, first int64) bool {
	end, added := first+int64(len(p))/pageSize, int64(0)
	for page := first; page < end; page++ {
		if h.pages[page] == nil {
			added++
		}
	}
	if !h.room.TryAcquire(added) {
		return false
	}
	for page := first; page < end; page++ {
		h.pages[page] = bytes.Clone(p[(page-first)*pageSize:][:pageSize])
	}
	return true
}

func (h *held) drop(page int64) {
	if h.all()[page] != nil {
		delete(h.pages, page)
		h.room.Release(1)
	}
}
