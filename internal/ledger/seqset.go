package ledger

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sort"
)

// seqSet is a set of sequence numbers, as sorted runs that do not touch.
//
// As text it is base64 of one byte, 0 for plain or 1 for DEFLATE, and then two
// varints for each run: the distance from the end of the last, and its length.
type seqSet []run

// run holds from, and stops before to.
type run struct{ from, to uint64 }

// search returns the first run that ends after n.
func (s seqSet) search(n uint64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].to > n })
}

func (s seqSet) has(n uint64) bool { return s.nextAbsent(n) != n }

// nextAbsent returns the least number from n upwards that is not in s.
func (s seqSet) nextAbsent(n uint64) uint64 {
	if i := s.search(n); i < len(s) && s[i].from <= n {
		return s[i].to
	}
	return n
}

func (s *seqSet) add(n uint64) {
	runs, i := *s, s.search(n)
	if i < len(runs) && runs[i].from <= n {
		return
	}
	joinsLeft, joinsRight := i > 0 && runs[i-1].to == n, i < len(runs) && runs[i].from == n+1
	switch {
	case joinsLeft && joinsRight:
		runs[i-1].to = runs[i].to
		*s = slices.Delete(runs, i, i+1)
	case joinsLeft:
		runs[i-1].to++
	case joinsRight:
		runs[i].from--
	default:
		*s = slices.Insert(runs, i, run{n, n + 1})
	}
}

// includes reports whether s has all of other.
func (s seqSet) includes(other seqSet) bool {
	return !slices.ContainsFunc(other, func(r run) bool { return s.nextAbsent(r.from) < r.to })
}

// union changes neither set.
func (s seqSet) union(other seqSet) (both seqSet) {
	runs := slices.Concat(s, other)
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.from, b.from) })
	for _, r := range runs {
		if last := len(both) - 1; last >= 0 && r.from <= both[last].to {
			both[last].to = max(both[last].to, r.to)
		} else {
			both = append(both, r)
		}
	}
	return both
}

func (s *seqSet) remove(n uint64) {
	if !s.has(n) {
		return
	}
	i := s.search(n)
	halves := []run{{(*s)[i].from, n}, {n + 1, (*s)[i].to}}
	*s = slices.Replace(*s, i, i+1, slices.DeleteFunc(halves, func(r run) bool { return r.from == r.to })...)
}

func (s seqSet) MarshalText() ([]byte, error) {
	data, end := []byte{0}, uint64(0)
	for _, r := range s {
		data = binary.AppendUvarint(binary.AppendUvarint(data, r.from-end), r.to-r.from)
		end = r.to
	}
	if len(data) > 512 {
		packed := bytes.NewBuffer([]byte{1})
		w, _ := flate.NewWriter(packed, flate.HuffmanOnly) // the level is valid
		_, _ = w.Write(data[1:])                           // a Buffer takes everything
		_ = w.Close()
		data = packed.Bytes()
	}
	return base64.StdEncoding.AppendEncode(nil, data), nil
}

func (s *seqSet) UnmarshalText(text []byte) error {
	damaged := errors.New("a set of actions is malformed")
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(data) == 0 || data[0] > 1 {
		return damaged
	}
	plain := data[1:]
	if data[0] == 1 {
		if plain, err = io.ReadAll(flate.NewReader(bytes.NewReader(plain))); err != nil {
			return damaged
		}
	}
	*s = nil
	for r, end := bytes.NewReader(plain), uint64(0); r.Len() > 0; {
		gap, err1 := binary.ReadUvarint(r)
		length, err2 := binary.ReadUvarint(r)
		if err1 != nil || err2 != nil || length == 0 {
			return damaged
		}
		*s = append(*s, run{end + gap, end + gap + length})
		end += gap + length
	}
	return nil
}
