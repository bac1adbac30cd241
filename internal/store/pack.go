package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"iter"
	"slices"
	"sort"
)

// A pack is stored as follows, with integers in little-endian order.
//
//	blobs   zstd frames, back to back, each one chunk or one node
//	index   for each blob, sorted by hash: hash (32), offset (4), length (4)
//	footer  pack ID (16), size of the pack (4), number of blobs (4),
//	        CRC-32C of the index (4), version (4), "CAIRNPAK"
//
// Ordinary reads go straight to a blob. The footer shows that a pack is whole,
// and the index serves to find other copies of a blob.
const (
	packMagic  = "CAIRNPAK"
	footerSize = 40
	entrySize  = 40

	maxBlobSize = 1 << 20

	// A pack is closed once it reaches either target, and so overshoots by one leaf at most.
	targetPackSize  = 8 << 20
	targetPackBlobs = 8192
	maxPackBlobs    = 1 << 20
)

// A packID is random, so writers need not agree on names.
type packID [16]byte

func (id packID) String() string { return hex.EncodeToString(id[:]) }

func (id packID) name() string { return packsPrefix + id.String() + ".pack" }

func (id packID) compare(other packID) int { return bytes.Compare(id[:], other[:]) }

func parsePackID(text string) (packID, bool) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != len(packID{}) {
		return packID{}, false
	}
	return packID(raw), true
}

// packError names the pack, and classifies what went wrong in reading it.
func packError(id packID, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = ErrMissing
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("%w: it is truncated", ErrCorrupt)
	}
	return fmt.Errorf("pack %s: %w", id, err)
}

type packBuilder struct {
	id    packID
	data  []byte
	blobs []ref
}

func newPackBuilder(buf []byte) *packBuilder {
	p := &packBuilder{data: buf[:0]}
	_, _ = rand.Read(p.id[:]) // documented never to fail
	return p
}

func (p *packBuilder) add(sum hash, frame []byte) ref {
	r := ref{sum, place{p.id, uint32(len(p.data))}, uint32(len(frame))}
	if size := len(p.data); size+len(frame) > cap(p.data) {
		// By itself, append would copy a pack five times over as it grew.
		p.data = slices.Grow(p.data, max(len(frame), min(3*size, targetPackSize+maxBlobSize-size)))
	}
	p.data = append(p.data, frame...)
	p.blobs = append(p.blobs, r)
	return r
}

func (p *packBuilder) full() bool {
	return len(p.data) >= targetPackSize || len(p.blobs) >= targetPackBlobs
}

func (p *packBuilder) finish() []byte {
	le := binary.LittleEndian
	slices.SortFunc(p.blobs, func(a, b ref) int { return bytes.Compare(a.hash[:], b.hash[:]) })
	out := p.data
	for _, r := range p.blobs {
		out = le.AppendUint32(le.AppendUint32(append(out, r.hash[:]...), r.offset), r.length)
	}
	size, sum := len(out)+footerSize, crc32.Checksum(out[len(p.data):], castagnoli)
	out = append(out, p.id[:]...)
	for _, field := range []uint32{uint32(size), uint32(len(p.blobs)), sum, formatVersion} {
		out = le.AppendUint32(out, field)
	}
	return append(out, packMagic...)
}

type footer struct {
	indexOffset, indexSize int64
	checksum               uint32
}

// parseFooter parses the last bytes of a pack of the given size.
func parseFooter(id packID, tail []byte, size int64) (footer, error) {
	le := binary.LittleEndian
	if len(tail) != footerSize || string(tail[32:]) != packMagic {
		return footer{}, fmt.Errorf("%w: it is truncated, or its footer is overwritten", ErrCorrupt)
	}
	if version := le.Uint32(tail[28:]); version > formatVersion {
		return footer{}, newerFormat("pack", int(version))
	}
	blobs := int64(le.Uint32(tail[20:]))
	f := footer{size - footerSize - blobs*entrySize, blobs * entrySize, le.Uint32(tail[24:])}
	if packID(tail) != id || int64(le.Uint32(tail[16:])) != size || f.indexOffset < 0 || blobs > maxPackBlobs {
		return footer{}, fmt.Errorf("%w: its footer does not match its name and size", ErrCorrupt)
	}
	return f, nil
}

type packIndex []byte

func parseIndex(f footer, data []byte) (packIndex, error) {
	if crc32.Checksum(data, castagnoli) != f.checksum {
		return nil, fmt.Errorf("%w: its index fails its checksum", ErrCorrupt)
	}
	return data, nil
}

func (x packIndex) at(id packID, i int) ref {
	entry := x[i*entrySize:]
	return ref{hash(entry), place{id, binary.LittleEndian.Uint32(entry[32:])}, binary.LittleEndian.Uint32(entry[36:])}
}

// refs yields every entry, valid or not.
func (x packIndex) refs(id packID) iter.Seq[ref] {
	return func(yield func(ref) bool) {
		for i := range len(x) / entrySize {
			if !yield(x.at(id, i)) {
				return
			}
		}
	}
}

// all yields the blobs that have a hash.
func (x packIndex) all(id packID, sum hash) iter.Seq[ref] {
	return func(yield func(ref) bool) {
		count := len(x) / entrySize
		first := sort.Search(count, func(i int) bool { return bytes.Compare(x[i*entrySize:][:len(sum)], sum[:]) >= 0 })
		for r := range x[first*entrySize:].refs(id) {
			if r.hash != sum || r.valid() && !yield(r) {
				return
			}
		}
	}
}

func (x packIndex) find(id packID, sum hash) (ref, bool) {
	for r := range x.all(id, sum) {
		return r, true
	}
	return ref{}, false
}

// footer always asks the store, so its success shows that the pack is whole right now.
func (s *Store) footer(ctx context.Context, id packID) (f footer, err error) {
	tail, size, err := s.backend.tail(ctx, id.name(), footerSize)
	if err == nil {
		f, err = parseFooter(id, tail, size)
	}
	if err != nil {
		return f, packError(id, err)
	}
	return f, nil
}

func (s *Store) index(ctx context.Context, id packID) (packIndex, error) {
	if x, ok := s.indexes.Get(id); ok {
		return x, nil
	}
	f, err := s.footer(ctx, id)
	if err != nil {
		return nil, err
	}
	data := make([]byte, f.indexSize)
	if err := s.backend.readAt(ctx, id.name(), data, f.indexOffset); err != nil {
		return nil, packError(id, err)
	}
	x, err := parseIndex(f, data)
	if err != nil {
		return nil, packError(id, err)
	}
	s.indexes.Add(id, x)
	return x, nil
}
