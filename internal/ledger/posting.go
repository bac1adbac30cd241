package ledger

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
)

const (
	// maxPostedTargets keeps shelves small. An action with more is posted under manyTargets
	// in their place, where every search for a target looks. It is part of the format.
	maxPostedTargets = 16
	manyTargets      = "many targets"
)

// A term is a hash of something by which a view indexes actions. Two things that
// share one only make a search read more.
type term struct {
	// shelf chooses where the term's postings are stored, and tag tells them from the rest there.
	shelf, tag uint32
}

func termOf(text string) term {
	sum := sha256.Sum256([]byte(text))
	return term{binary.BigEndian.Uint32(sum[:]), binary.BigEndian.Uint32(sum[4:])}
}

func (p place) term() term { return termOf(p.lane + "\x00" + p.origin) }

// A posting says that some of a run of actions have a term. It rests only on what
// never changes in an action, so it stays true whatever becomes of them.
type posting struct {
	tag uint32
	run
	// scope is set for a place, if all of those actions have the same.
	scope string
}

// postingsOf returns one posting for each term of the actions, which are in order.
func postingsOf(actions []*leaving) map[term]posting {
	all := map[term]posting{}
	note := func(t term, seq uint64, scope string) {
		p, found := all[t]
		if !found {
			p = posting{tag: t.tag, run: run{from: seq}, scope: scope}
		}
		if p.scope != scope {
			p.scope = ""
		}
		p.to = seq + 1
		all[t] = p
	}
	for _, r := range actions {
		targets := r.TargetSums
		if len(targets) > maxPostedTargets {
			targets = []string{manyTargets}
		}
		for _, sum := range append([]string{r.Fingerprint, r.GistSum, r.KeySum}, targets...) {
			if sum != "" {
				note(termOf(sum), r.Seq, "")
			}
		}
		for _, p := range places(r.Lane, r.Origin) {
			note(p.term(), r.Seq, r.ScopeSum)
		}
	}
	return all
}

// A shelf is the postings that share a key in etcd.
//
// Each is stored as its tag, in four bytes, and then three uvarints: its first
// action, how many it spans, and the size of its scope, which follows.
type shelf []posting

// with widens a nearby posting if it can, so that a term in every segment takes one.
func (s shelf) with(p posting) shelf {
	i := slices.IndexFunc(s, func(old posting) bool {
		return old.tag == p.tag && old.scope == p.scope && p.from < old.to+maxSegmentActions
	})
	if i < 0 {
		return append(s, p)
	}
	s[i].run = run{min(s[i].from, p.from), max(s[i].to, p.to)}
	return s
}

func (s shelf) encode() (data []byte) {
	for _, p := range s {
		data = binary.BigEndian.AppendUint32(data, p.tag)
		for _, n := range []uint64{p.from, p.to - p.from, uint64(len(p.scope))} {
			data = binary.AppendUvarint(data, n)
		}
		data = append(data, p.scope...)
	}
	return data
}

var errMalformedShelf = errors.New("its postings are malformed")

// eachPosting calls visit with the postings of an encoded shelf.
func eachPosting(data []byte, visit func(posting)) error {
	for len(data) > 4 {
		tag := binary.BigEndian.Uint32(data)
		data = data[4:]
		var numbers [3]uint64
		for i := range numbers {
			n, size := binary.Uvarint(data)
			if size <= 0 {
				return errMalformedShelf
			}
			numbers[i], data = n, data[size:]
		}
		from, count, scopeSize := numbers[0], numbers[1], numbers[2]
		if scopeSize > uint64(len(data)) {
			return errMalformedShelf
		}
		visit(posting{tag, run{from, from + count}, string(data[:scopeSize])})
		data = data[scopeSize:]
	}
	if len(data) > 0 {
		return errMalformedShelf
	}
	return nil
}
