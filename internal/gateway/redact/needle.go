package redact

import (
	"bytes"
	"encoding/binary"
)

const (
	wordBytes  = 4
	filterBits = 12
)

// A needle is a text to search for, at least a word long. Wherever it occurs, it
// covers one of the data's words that lie a stride apart, so only those are looked at.
type needle struct {
	text []byte
	// words has a bit set for each word in text, and so is clear for most others.
	words [1 << filterBits / 64]uint64
}

func newNeedle(text string) *needle {
	n := &needle{text: []byte(text)}
	for i := range n.stride() {
		slot := slotOf(n.text[i:])
		n.words[slot/64] |= 1 << (slot % 64)
	}
	return n
}

func (n *needle) stride() int { return len(n.text) - wordBytes + 1 }

// slotOf hashes the word that data starts with.
func slotOf(data []byte) uint32 {
	return binary.LittleEndian.Uint32(data) * 0x9e3779b1 >> (32 - filterBits)
}

// index is bytes.Index.
func (n *needle) index(data []byte) int {
	for at, stride := 0, n.stride(); at+wordBytes <= len(data); at += stride {
		if slot := slotOf(data[at : at+wordBytes]); n.words[slot/64]&(1<<(slot%64)) == 0 {
			continue
		}
		start := max(0, at-stride+1)
		if i := bytes.Index(data[start:min(len(data), at+len(n.text))], n.text); i >= 0 {
			return start + i
		}
	}
	return -1
}
