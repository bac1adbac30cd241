package store

import (
	"bytes"
	"context"
	"crypto/cipher"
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
// Version 2 is encrypted: each blob, and the index, is in an envelope. Its footer has
// the data key's ID for the second half of the pack's, and its CRC covers the fields before it.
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

	key    keyID
	cipher cipher.AEAD
	header [headerSize]byte // scratch
}

// newPackBuilder starts a pack under a key, or in plaintext if that is nil.
func newPackBuilder(buf []byte, key *dataKey) *packBuilder {
	p := &packBuilder{data: buf[:0]}
	_, _ = rand.Read(p.id[:]) // documented never to fail
	if key != nil {
		p.key, p.cipher = key.id, key.forPack(p.id)
	}
	return p
}

func (p *packBuilder) add(sum hash, frame []byte) ref {
	size, room := len(p.data), len(frame)+sealOverhead
	if size+room > cap(p.data) {
		// By itself, append would copy a pack five times over as it grew.
		p.data = slices.Grow(p.data, max(room, min(3*size, targetPackSize+maxBlobSize-size)))
	}
	p.data = p.appendBlob(p.data, frame)
	r := ref{sum, place{p.id, uint32(size)}, uint32(len(p.data) - size)}
	p.blobs = append(p.blobs, r)
	return r
}

func (p *packBuilder) full() bool {
	return len(p.data) >= targetPackSize || len(p.blobs) >= targetPackBlobs
}

func (p *packBuilder) finish() []byte {
	le := binary.LittleEndian
	slices.SortFunc(p.blobs, func(a, b ref) int { return bytes.Compare(a.hash[:], b.hash[:]) })
	index := make([]byte, 0, len(p.blobs)*entrySize)
	for _, r := range p.blobs {
		index = le.AppendUint32(le.AppendUint32(append(index, r.hash[:]...), r.offset), r.length)
	}
	out := p.appendBlob(slices.Grow(p.data, len(index)+sealOverhead+footerSize), index)
	start := len(out)
	out = le.AppendUint32(le.AppendUint32(append(out, p.id[:]...), uint32(start+footerSize)), uint32(len(p.blobs)))
	checked, version := index, uint32(formatVersion)
	if p.key != noKey {
		le.PutUint64(out[start+8:], uint64(p.key))
		checked, version = out[start:], sealedVersion
	}
	out = le.AppendUint32(le.AppendUint32(out, crc32.Checksum(checked, castagnoli)), version)
	return append(out, packMagic...)
}

type footer struct {
	indexOffset, indexSize int64
	checksum               uint32
	key                    keyID
}

// parseFooter parses the last bytes of a pack of the given size.
func parseFooter(id packID, tail []byte, size int64) (footer, error) {
	le := binary.LittleEndian
	if len(tail) != footerSize || string(tail[32:]) != packMagic {
		return footer{}, fmt.Errorf("%w: it is truncated, or its footer is overwritten", ErrCorrupt)
	}
	version := le.Uint32(tail[28:])
	if version > sealedVersion {
		return footer{}, newerFormat("pack", int(version))
	}
	blobs := int64(le.Uint32(tail[20:]))
	f := footer{size - footerSize - blobs*entrySize, blobs * entrySize, le.Uint32(tail[24:]), noKey}
	named := packID(tail) == id
	if version == sealedVersion {
		f.key, f.indexOffset, f.indexSize = keyID(le.Uint64(tail[8:])), f.indexOffset-sealOverhead, f.indexSize+sealOverhead
		named = bytes.Equal(tail[:8], id[:8]) && crc32.Checksum(tail[:24], castagnoli) == f.checksum
	}
	if !named || version < formatVersion || int64(le.Uint32(tail[16:])) != size || f.indexOffset < 0 || blobs > maxPackBlobs {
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

// openIndex is parseIndex for a pack that may be encrypted. It leaves the pack's key in memory.
func (s *Store) openIndex(ctx context.Context, id packID, f footer, data []byte) (packIndex, error) {
	if f.key == noKey {
		return parseIndex(f, data)
	}
	if err := s.fetchKey(ctx, f.key); err != nil {
		return nil, err
	}
	if !isSealed(data) {
		return nil, errForged
	}
	return s.unseal(data, place{id, uint32(f.indexOffset)}, new([]byte))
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
	if errors.Is(err, ErrNewerFormat) {
		// A release raises the store's format before it writes a new kind of pack.
		if _, err = readFormat(ctx, s.backend, "store"); err == nil {
			err = fmt.Errorf("%w: its footer has a version that the store does not", ErrCorrupt)
		}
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
	x, err := s.openIndex(ctx, id, f, data)
	if err != nil {
		return nil, packError(id, err)
	}
	s.indexes.Add(id, x)
	return x, nil
}
