// Package pattern makes seeded data that compresses about 2:1, so that a test
// can know what a guest should hold without asking it.
package pattern

import (
	"encoding/binary"
	"iter"
	"math/rand/v2"
)

// RunBytes is the length of each run that Runs yields.
const RunBytes = 64 << 10

// Fill overwrites data, whose length is a multiple of 4 KiB.
func Fill(data []byte, seed uint64) {
	const page = 4096
	state := seed*0x9e3779b97f4a7c15 | 1
	for ; len(data) > 0; data = data[page:] {
		for i := 0; i < page/2; i += 8 {
			state ^= state << 13
			state ^= state >> 7
			state ^= state << 17
			binary.LittleEndian.PutUint64(data[i:], state)
		}
		copy(data[page/2:page], data)
	}
}

// Runs yields count scattered changes to something of the given size: each an
// offset, and data that is valid until the next.
func Runs(size, count int, seed uint64) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		random, run := rand.New(rand.NewPCG(seed, 0)), make([]byte, RunBytes)
		for range count {
			Fill(run, random.Uint64())
			if !yield(random.IntN((size-RunBytes)/4096)*4096, run) {
				return
			}
		}
	}
}
