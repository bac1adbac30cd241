package store

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/zeebo/blake3"
)

// A node is stored as follows, with integers in little-endian order.
//
//	version   1 byte
//	level     1 byte; the children of level 1 are chunks
//	mask      8 bytes; bit i is set if child i is not all zeros
//	packs     a count (1 byte), then 16 bytes for each
//	children  for each set bit: hash (32), index into packs (1), offset (4), length (4)
//	checksum  4 bytes, the CRC-32C of the above
//
// A node's hash covers its level and its children's hashes but not their places,
// so that it depends on content alone. The checksum guards the places.
const (
	fanoutBits = 6
	fanout     = 1 << fanoutBits

	nodeHeaderSize = 11
	childSize      = 41
	maxNodeSize    = nodeHeaderSize + fanout*(len(packID{})+childSize) + crc32.Size
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type hash [32]byte

// A place is where a blob was written.
type place struct {
	pack   packID
	offset uint32
}

// A ref names a blob. The zero ref stands for zeros, at any level.
type ref struct {
	hash hash
	place
	length uint32
}

func (r ref) isZero() bool { return r.length == 0 }

func (r ref) valid() bool { return r.length > 0 && r.length <= maxBlobSize && r.hash != hash{} }

type node [fanout]ref

// span returns how many chunks a blob at the given level covers.
func span(level int) int64 { return 1 << (fanoutBits * level) }

func (n *node) sum(level int) (sum hash) {
	material := append(make([]byte, 0, 1+fanout*len(sum)), byte(level))
	for i := range n {
		material = append(material, n[i].hash[:]...)
	}
	// A derived key keeps any chunk, whatever a guest put in it, from passing for a node.
	blake3.DeriveKey("cairn node 1", material, sum[:])
	return sum
}

func (n *node) encode(level int) []byte {
	var (
		mask     uint64
		packs    []packID
		children = make([]byte, 0, fanout*childSize)
	)
	for i, child := range n {
		if child.isZero() {
			continue
		}
		mask |= 1 << i
		if !slices.Contains(packs, child.pack) {
			packs = append(packs, child.pack)
		}
		children = append(children, child.hash[:]...)
		children = append(children, byte(slices.Index(packs, child.pack)))
		children = binary.LittleEndian.AppendUint32(children, child.offset)
		children = binary.LittleEndian.AppendUint32(children, child.length)
	}
	out := append(make([]byte, 0, maxNodeSize), formatVersion, byte(level))
	out = append(binary.LittleEndian.AppendUint64(out, mask), byte(len(packs)))
	for _, pack := range packs {
		out = append(out, pack[:]...)
	}
	out = append(out, children...)
	return binary.LittleEndian.AppendUint32(out, crc32.Checksum(out, castagnoli))
}

func parseNode(data []byte, level int) (*node, error) {
	malformed := func(why string) (*node, error) {
		return nil, fmt.Errorf("%w: a manifest node %s", ErrCorrupt, why)
	}
	end := len(data) - crc32.Size
	if end < nodeHeaderSize || crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return malformed("fails its checksum")
	}
	if data[0] > formatVersion {
		return nil, newerFormat("manifest", int(data[0]))
	}
	const idSize = len(packID{})
	mask, packCount := binary.LittleEndian.Uint64(data[2:]), int(data[10])
	if int(data[1]) != level || end != nodeHeaderSize+packCount*idSize+bits.OnesCount64(mask)*childSize {
		return malformed("has the wrong level or length")
	}
	packs := data[nodeHeaderSize:]
	child := packs[packCount*idSize:]
	n := new(node)
	for ; mask != 0; mask, child = mask&(mask-1), child[childSize:] {
		if int(child[32]) >= packCount {
			return malformed("names an unlisted pack")
		}
		r := ref{
			hash:   hash(child),
			place:  place{packID(packs[int(child[32])*idSize:]), binary.LittleEndian.Uint32(child[33:])},
			length: binary.LittleEndian.Uint32(child[37:]),
		}
		if !r.valid() {
			return malformed("has an impossible child")
		}
		n[bits.TrailingZeros64(mask)] = r
	}
	return n, nil
}
