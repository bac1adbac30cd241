package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Put stores all that r yields. The image is durable when Put returns. Beyond
// fixed buffers, it holds 64 bytes for each MiB that is not zeros.
func (s *Store) Put(ctx context.Context, r io.Reader) (Image, error) {
	w, leafCtx, err := s.newWriter(ctx, Zero(maxImageSize))
	if err != nil {
		return Image{}, err
	}
	var size int64
	for more := true; more && leafCtx.Err() == nil; {
		buf := buffers.Get().(*[]byte)
		*buf = slices.Grow((*buf)[:0], fanout*int(s.chunkSize))
		data := (*buf)[:fanout*s.chunkSize]
		n, err := fill(r, data)
		if err != nil {
			return Image{}, errors.Join(err, w.group.Wait())
		}
		if n == 0 {
			break
		}
		start := size
		size, more = size+int64(n), n == len(data)
		var chunks []int64
		for at := start; at < size; at += s.chunkSize {
			chunks = append(chunks, at/s.chunkSize)
		}
		clear(data[n : int64(len(chunks))*s.chunkSize])
		w.group.Go(func() error {
			defer buffers.Put(buf)
			return w.writeLeaf(leafCtx, chunks, func(index int64) ([]byte, error) {
				return data[index*s.chunkSize-start:][:s.chunkSize], nil
			})
		})
	}
	return w.finish(ctx, size)
}

// fill reads until p is full or r ends. Unlike with io.ReadFull, a source that
// itself fails with io.ErrUnexpectedEOF cannot pass for a short one.
func fill(r io.Reader, p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.Read(p[n:])
		n += more
	}
	if err == io.EOF {
		err = nil
	}
	return n, err
}

// maxReadChunks keeps what one read brings in within the processor's cache until it is compressed.
const maxReadChunks = 8

// Updated is the result of [Store.Update].
type Updated struct {
	Image        Image
	ChangedBytes int64 // the size of the chunks that differ from the base's
	StoredBytes  int64 // the size of the packs written
}

// Update stores an image that is base with some chunks replaced, at a cost in
// proportion to their number. The image is durable when Update returns. It shares
// the rest of base unseen: [Store.Check] tells whether that is still there.
//
// chunks holds chunk numbers in rising order. read is called, concurrently, to fill
// p with one or more neighbours; p is short for the last chunk of an image that ends within it.
func (s *Store) Update(ctx context.Context, base Image, chunks []int64, read func(p []byte, offset int64) error) (Updated, error) {
	if err := base.validate(); err != nil {
		return Updated{}, err
	}
	for i, index := range chunks {
		if index < 0 || index >= s.chunkCount(base) || i > 0 && index <= chunks[i-1] {
			return Updated{}, fmt.Errorf("chunk %d is out of order, or outside an image of %d bytes", index, base.Size)
		}
	}
	w, leafCtx, err := s.newWriter(ctx, base)
	if err != nil {
		return Updated{}, err
	}
	for len(chunks) > 0 && leafCtx.Err() == nil {
		n, _ := slices.BinarySearch(chunks, (chunks[0]/fanout+1)*fanout)
		inLeaf := chunks[:n]
		chunks = chunks[n:]
		w.group.Go(func() error {
			buf := buffers.Get().(*[]byte)
			defer buffers.Put(buf)
			var window []byte // the chunks that have been read, from the next one on
			rest := inLeaf
			return w.writeLeaf(leafCtx, inLeaf, func(index int64) (chunk []byte, err error) {
				if len(window) == 0 {
					count := int64(1)
					for count < min(maxReadChunks, int64(len(rest))) && rest[count] == index+count {
						count++
					}
					*buf = slices.Grow((*buf)[:0], int(count*s.chunkSize))
					window, rest = (*buf)[:count*s.chunkSize], rest[count:]
					n := min(int64(len(window)), base.Size-index*s.chunkSize)
					clear(window[n:])
					err = read(window[:n], index*s.chunkSize)
				}
				chunk, window = window[:s.chunkSize], window[s.chunkSize:]
				return chunk, err
			})
		})
	}
	im, err := w.finish(ctx, base.Size)
	if err != nil {
		return Updated{}, err
	}
	return Updated{im, w.changed, w.packer.stored.Load()}, nil
}
