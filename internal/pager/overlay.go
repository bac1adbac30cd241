package pager

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

var zeroPage [pageSize]byte

// An overlay keeps pages at their own offsets in a sparse file, so it never outgrows
// its volume. Its owner does the locking.
type overlay struct {
	file    *os.File
	start   int64 // the offset of page 0 in file
	present bitmap
	// blank is the present pages that are known to be zeros, and so need not be read.
	blank bitmap
	// unclean is set if a crash or a failed write may have left data in pages that are not present.
	unclean bool
	// held is nil if writes may fail instead.
	held      *held
	allowance allowance
}

// newScratchOverlay returns an overlay whose file has no name, and so goes with the process.
func newScratchOverlay(dir string, size int64) (*overlay, error) {
	f, err := os.CreateTemp(dir, ".scratch")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Remove(f.Name()), f.Truncate(ceilDiv(size, pageSize)*pageSize)); err != nil {
		f.Close()
		return nil, err
	}
	return &overlay{file: f, present: bitmap{}, blank: bitmap{}, allowance: allowance{dir: dir}}, nil
}

// read fills p from pages that are present.
func (o *overlay) read(p []byte, offset int64) error {
	end := offset + int64(len(p))
	if err := runs(offset/pageSize, ceilDiv(end, pageSize), o.blank.has, func(first, next int64, blank bool) (err error) {
		start, stop := max(first*pageSize, offset), min(next*pageSize, end)
		if blank {
			clear(p[start-offset : stop-offset])
		} else {
			_, err = o.file.ReadAt(p[start-offset:stop-offset], o.start+start)
		}
		return err
	}); err != nil {
		return err
	}
	for page := offset / pageSize; len(o.held.all()) > 0 && page*pageSize < end; page++ {
		if data, ok := o.held.pages[page]; ok {
			overlap(p, offset, data, page*pageSize)
		}
	}
	return nil
}

func (o *overlay) isBlank(chunk int64) bool {
	for page := chunk * pagesPerChunk; page < (chunk+1)*pagesPerChunk; page++ {
		if !o.blank.has(page) {
			return false
		}
	}
	return true
}

// write stores whole pages, beginning with number first.
func (o *overlay) write(p []byte, first int64) error {
	pages := func(start, end int64) []byte { return p[(start-first)*pageSize : (end-first)*pageSize] }
	isZero := func(page int64) bool { return bytes.Equal(pages(page, page+1), zeroPage[:]) }
	return runs(first, first+int64(len(p))/pageSize, isZero, func(start, end int64, zero bool) error {
		for page := start; page < end; page++ {
			o.blank.remove(page)
		}
		var refused error
		if !zero || o.punch(start, end) != nil {
			refused = o.writeFile(pages(start, end), start)
		}
		switch {
		case refused == nil:
			for page := start; page < end; page++ {
				o.held.drop(page)
			}
			o.drain()
		case o.held == nil:
			return refused
		case !o.held.keep(pages(start, end), start):
			return fmt.Errorf("%w, and %w", refused, errCannotHold)
		}
		for page := start; page < end; page++ {
			o.present.add(page)
			if zero {
				o.blank.add(page)
			}
		}
		return nil
	})
}

func (o *overlay) writeFile(p []byte, first int64) error {
	offset := o.start + first*pageSize
	if err := o.allowance.grant(o.file, offset, int64(len(p))); err != nil {
		return err
	}
	_, err := o.file.WriteAt(p, offset)
	o.unclean = o.unclean || err != nil
	return err
}

// drain moves held pages to the file, for as long as it takes them.
func (o *overlay) drain() {
	for page, data := range o.held.all() {
		if o.writeFile(data, page) != nil {
			return
		}
		o.held.drop(page)
	}
}

func (o *overlay) close() {
	o.file.Close()
	for page := range o.held.all() {
		o.held.drop(page)
	}
}

// punch makes the file read as zeros over some pages.
func (o *overlay) punch(start, end int64) error {
	for !o.unclean && start < end && !o.present.has(start) {
		start++
	}
	if start == end {
		return nil
	}
	const mode = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
	return unix.Fallocate(int(o.file.Fd()), mode, o.start+start*pageSize, (end-start)*pageSize)
}

// overlap copies what src and dst have in common, given their offsets in a volume.
func overlap(dst []byte, dstOffset int64, src []byte, srcOffset int64) {
	copy(dst[max(srcOffset-dstOffset, 0):], src[max(dstOffset-srcOffset, 0):])
}
