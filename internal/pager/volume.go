package pager

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/semaphore"
)

// A volume is the content of one inode. Its lock is never held while waiting for the store.
type volume struct {
	kind       Kind
	size       int64
	base       *base
	scratchDir string
	log        *slog.Logger
	commits    *semaphore.Weighted // the whole pager's

	ctx    context.Context // ends when the volume is closed
	cancel context.CancelFunc
	fault  atomic.Pointer[error]
	stalls stalls
	warned sync.Once // of held pages

	mu     sync.RWMutex
	live   *overlay  // nil for Shared
	disk   *diskFile // nil except for Disk
	dirty  bitmap    // chunks written since the last seal
	seals  []*seal   // oldest first
	held   []*seal   // those of holds, which may have left seals
	closed bool
	watch  *watch // nil except before a discard
	lost   error  // why the content can no longer be trusted

	committing chan struct{} // admits one commit at a time, and guards the fields below, which change under mu too
	lastLayer  Layer
	last       Committed
}

func (v *volume) close() {
	v.cancel()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.dropSeals(len(v.seals))
	v.closed = true
	if v.live != nil && len(v.held) == 0 {
		v.live.close()
	}
}

// noteFault keeps and logs the first reason why the VM was given an error.
func (v *volume) noteFault(err error) {
	if v.fault.CompareAndSwap(nil, &err) {
		v.log.Error("the volume returned an I/O error", "error", err)
	}
}

// lose records that a write which the VM may believe in did not happen.
func (v *volume) lose(err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.lost == nil {
		v.lost = err
	}
}

func (v *volume) stats() Stats {
	stats := v.base.stats()
	if err := v.fault.Load(); err != nil {
		stats.Fault = (*err).Error()
	}
	return stats
}

// read fills p, which must lie within the volume.
func (v *volume) read(p []byte, offset int64, from caller) error {
	return v.readAsOf(nil, p, offset, func(p []byte, offset int64) error {
		return v.base.read(v.ctx, p, offset, from)
	})
}

// readAsOf reads the content at a seal, or the present content if s is nil.
func (v *volume) readAsOf(s *seal, p []byte, offset int64, readBase func([]byte, int64) error) error {
	if v.live == nil {
		return readBase(p, offset)
	}
	end := offset + int64(len(p))
	var fromBase []Range
	v.mu.RLock()
	err := s.failure()
	if err == nil {
		holder := func(page int64) *overlay { return v.holder(s, page) }
		err = runs(offset/pageSize, ceilDiv(end, pageSize), holder, func(first, next int64, o *overlay) error {
			start, stop := max(first*pageSize, offset), min(next*pageSize, end)
			if o == nil {
				fromBase = append(fromBase, Range{start, stop - start})
				return nil
			}
			return o.read(p[start-offset:stop-offset], start)
		})
	}
	v.mu.RUnlock()
	for _, r := range fromBase {
		if err == nil {
			err = readBase(p[r.Offset-offset:][:r.Length], r.Offset)
		}
	}
	return err
}

// write stores p, which must lie within the volume. A write to memory outwaits a full
// file system, as does a patient caller's to a disk.
func (v *volume) write(p []byte, offset int64, from caller) error {
	mayPass := func(err error) bool {
		return v.kind == Memory && errors.Is(err, errCannotHold) || v.kind == Disk && from.patient && isFull(err)
	}
	return v.stalls.outwait(v.ctx, from, mayPass, func() error { return v.writeOnce(p, offset, from) })
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// writeOnce needs the base only for a page that p covers in part.
func (v *volume) writeOnce(p []byte, offset int64, from caller) error {
	for len(p) > 0 {
		n := len(p) / pageSize * pageSize
		var err error
		if offset%pageSize == 0 && n > 0 {
			v.mu.Lock()
			err = v.writePages(p[:n], offset/pageSize)
			v.mu.Unlock()
		} else {
			n = min(len(p), int(pageSize-offset%pageSize))
			err = v.writeWithinPage(p[:n], offset, from)
		}
		if err != nil {
			return err
		}
		p, offset = p[n:], offset+int64(n)
	}
	return nil
}

func (v *volume) writeWithinPage(p []byte, offset int64, from caller) error {
	page, buf := offset/pageSize, make([]byte, pageSize)
	inVolume := buf[:min(pageSize, v.size-page*pageSize)]
	v.mu.RLock()
	needsBase := !v.live.present.has(page) && len(p) < len(inVolume)
	v.mu.RUnlock()
	if needsBase {
		if err := v.base.read(v.ctx, inVolume, page*pageSize, from); err != nil {
			return err
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.live.present.has(page) {
		if err := v.live.read(buf, page*pageSize); err != nil {
			return err
		}
	}
	copy(buf[offset%pageSize:], p)
	return v.writePages(buf, page)
}

// writePages needs v.mu.
func (v *volume) writePages(p []byte, first int64) error {
	if err := v.ctx.Err(); err != nil {
		return err
	}
	end := first + int64(len(p))/pageSize
	for _, seals := range [][]*seal{v.held, v.seals} {
		for _, s := range seals {
			if err := s.preserve(v, first, end); err != nil {
				return err
			}
		}
	}
	for page := first; page < end; page++ {
		v.dirty.add(page / pagesPerChunk)
		if v.watch != nil {
			v.watch.written.add(page / pagesPerChunk)
		}
		if v.disk != nil && !v.live.present.has(page) {
			v.disk.unsaved.add(page / groupBits)
		}
	}
	err := v.live.write(p, first)
	if len(v.live.held.all()) > 0 {
		v.warned.Do(func() {
			v.log.Warn("the pager's file system refused a write, so the pages are held in memory: free some space", "dir", v.scratchDir)
		})
	}
	return err
}

// zero clears a range. It is offered only over a base of zeros, where it costs
// nothing for pages that were never written, as when a new disk is formatted.
func (v *volume) zero(offset, end int64) error {
	if !v.base.isZero() {
		return errors.ErrUnsupported
	}
	for offset < end {
		page := offset / pageSize
		v.mu.RLock()
		next, written := page+1, v.live.present.has(page)
		if v.live.present[page/groupBits] == nil {
			next = (page/groupBits + 1) * groupBits
		}
		v.mu.RUnlock()
		stop := min(next*pageSize, end)
		if written {
			if err := v.write(zeroPage[:stop-offset], offset, caller{}); err != nil {
				return err
			}
		}
		offset = stop
	}
	return nil
}

// sync makes a Disk durable, and does nothing for other kinds.
func (v *volume) sync() error {
	if v.disk == nil {
		return nil
	}
	if err := v.disk.sync(&v.mu); err != nil {
		return fmt.Errorf("fsync: %w", err)
	}
	return nil
}
