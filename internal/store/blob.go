package store

import (
	"bytes"
	"context"
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/blake3"
)

var (
	encoder      = newEncoder(zstd.WithAllLitEntropyCompression(true))
	noiseEncoder = newEncoder(zstd.WithNoEntropyCompression(true))
	decoder      = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil,
			zstd.WithDecoderConcurrency(0),
			zstd.WithDecoderMaxMemory(maxBlobSize),
			zstd.WithDecodeAllCapLimit(true)))
	})

	errMismatch = fmt.Errorf("%w: its content does not match its hash", ErrCorrupt)
)

func newEncoder(option zstd.EOption) func() *zstd.Encoder {
	return sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(128<<10), zstd.WithEncoderCRC(false), option))
	})
}

// compress appends a chunk's frame to dst. It only looks for repeats in a chunk
// whose bytes are evenly spread, since counting them all would find nothing to gain.
func compress(dst, chunk []byte) []byte {
	// 512 random bytes have 221 distinct values, give or take 5. At 7.5 bits of entropy it is about 170.
	const samples, noisy = 512, 205
	var seen [4]uint64
	for i, stride := 0, (len(chunk)-1)/samples; i < samples; i++ {
		b := chunk[i*stride]
		seen[b/64] |= 1 << (b % 64)
	}
	distinct := 0
	for _, word := range seen {
		distinct += bits.OnesCount64(word)
	}
	if distinct >= noisy {
		return noiseEncoder().EncodeAll(chunk, dst)
	}
	return encoder().EncodeAll(chunk, dst)
}

// A blob is verified content: a chunk at level 0, otherwise a node.
type blob struct {
	chunk []byte
	node  *node
}

// decodeRoom is the size of a buffer that any blob can be decompressed into.
// The decoder takes its fast path only when it may overrun by 16 bytes.
func (s *Store) decodeRoom() int { return max(int(s.chunkSize), maxNodeSize) + 16 }

// decode decompresses a frame and verifies it against its hash. A chunk is left
// in scratch, unless that is nil.
func (s *Store) decode(frame []byte, want hash, level int, scratch []byte) (blob, error) {
	data, err := s.decompress(frame, scratch)
	if err != nil {
		return blob{}, err
	}
	if level == 0 {
		if len(data) != int(s.chunkSize) || blake3.Sum256(data) != want {
			return blob{}, errMismatch
		}
		return blob{chunk: data}, nil
	}
	n, err := parseNode(data, level)
	if err != nil {
		return blob{}, err
	}
	if n.sum(level) != want {
		return blob{}, errMismatch
	}
	return blob{node: n}, nil
}

func (s *Store) decompress(frame, scratch []byte) ([]byte, error) {
	if !bytes.HasPrefix(frame, frameMagic) {
		return nil, errMismatch
	}
	data, err := decoder().DecodeAll(frame, slices.Grow(scratch[:0], s.decodeRoom()))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return data, nil
}

// identify returns the hash of the chunk or node in a frame. No node is as long as a chunk.
func (s *Store) identify(frame []byte) (hash, bool) {
	scratch := buffers.Get().(*[]byte)
	defer buffers.Put(scratch)
	*scratch = slices.Grow((*scratch)[:0], s.decodeRoom())
	data, err := s.decompress(frame, (*scratch)[:0:s.decodeRoom()])
	if err != nil || len(data) < nodeHeaderSize {
		return hash{}, false
	}
	if len(data) == int(s.chunkSize) {
		return blake3.Sum256(data), true
	}
	n, err := parseNode(data, int(data[1]))
	if err != nil {
		return hash{}, false
	}
	return n.sum(int(data[1])), true
}

// frameLength returns the length of the frame that data starts with, or 0.
// A blob is small enough to be one block, and has no checksum.
func frameLength(data []byte) int {
	const blockHeaderSize = 3
	var header zstd.Header
	if header.Decode(data) != nil || !header.FirstBlock.OK || !header.FirstBlock.Last {
		return 0
	}
	if n := header.HeaderSize + blockHeaderSize + header.FirstBlock.CompressedSize; n <= len(data) {
		return n
	}
	return 0
}

var zeroNode node

// node returns the children of r, which the caller must not change.
func (s *Store) node(ctx context.Context, r ref, level int) (*node, error) {
	if r.isZero() {
		return &zeroNode, nil
	}
	if n, ok := s.nodes.Get(r); ok {
		return n, nil
	}
	b, err := s.load(ctx, s.cache, r, level)
	if err != nil {
		return nil, err
	}
	s.nodes.Add(r, b.node)
	return b.node, nil
}

// loadNodes brings nodes of one level into memory, many at a time.
func (s *Store) loadNodes(ctx context.Context, refs []ref, level int) error {
	refs = slices.DeleteFunc(slices.Clone(refs), s.nodes.Contains)
	return s.loadAll(ctx, s.cache, refs, level, func(i int, b blob) { s.nodes.Add(refs[i], b.node) })
}

// nodeAt returns the image's index'th node at a level, and the ref to it.
func (s *Store) nodeAt(ctx context.Context, im Image, level int, index int64) (*node, ref, error) {
	r := im.root
	for at := max(s.height(im), level); ; at-- {
		n, err := s.node(ctx, r, at)
		if err != nil || at == level {
			return n, r, err
		}
		r = n[index/span(at-1-level)%fanout]
	}
}
