package pager

import (
	"iter"
	"maps"
	"math/bits"
	"slices"
)

const (
	groupWords = 64
	groupBits  = groupWords * 64
	groupBytes = groupWords * 8
)

// A bitmap is a sparse set of page or chunk numbers.
type bitmap map[int64]*[groupWords]uint64

func (b bitmap) has(i int64) bool {
	g := b[i/groupBits]
	return g != nil && g[i%groupBits/64]&(1<<(i%64)) != 0
}

// add reports whether i is new.
func (b bitmap) add(i int64) bool {
	word, bit := &b.group(i / groupBits)[i%groupBits/64], uint64(1)<<(i%64)
	added := *word&bit == 0
	*word |= bit
	return added
}

func (b bitmap) remove(i int64) {
	if g := b[i/groupBits]; g != nil {
		g[i%groupBits/64] &^= 1 << (i % 64)
	}
}

func (b bitmap) group(index int64) *[groupWords]uint64 {
	if b[index] == nil {
		b[index] = new([groupWords]uint64)
	}
	return b[index]
}

func (b bitmap) merge(other bitmap) {
	for index, from := range other {
		into := b.group(index)
		for i, word := range from {
			into[i] |= word
		}
	}
}

func (b bitmap) count() (n int64) {
	for _, group := range b {
		for _, word := range group {
			n += int64(bits.OnesCount64(word))
		}
	}
	return n
}

// all yields the members in rising order.
func (b bitmap) all() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for _, index := range slices.Sorted(maps.Keys(b)) {
			for i, word := range b[index] {
				for ; word != 0; word &= word - 1 {
					if !yield(index*groupBits + int64(i*64+bits.TrailingZeros64(word))) {
						return
					}
				}
			}
		}
	}
}

// runs cuts [start, end) into the longest ranges over which class is constant.
func runs[C comparable](start, end int64, class func(int64) C, each func(start, end int64, c C) error) error {
	for start < end {
		c, next := class(start), start+1
		for next < end && class(next) == c {
			next++
		}
		if err := each(start, next, c); err != nil {
			return err
		}
		start = next
	}
	return nil
}
