package store

import (
	"encoding/json"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"
)

func FuzzNode(f *testing.F) {
	sample := sampleNode()
	f.Add(sample[:len(sample)-crc32.Size])
	f.Fuzz(func(t *testing.T, body []byte) {
		n, err := parseNode(withChecksum(body), 1)
		if err != nil {
			if !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrNewerFormat) {
				t.Fatalf("unclassified error: %v", err)
			}
			return
		}
		if again, err := parseNode(n.encode(1), 1); err != nil || *again != *n {
			t.Fatalf("the node does not survive encoding: %v", err)
		}
	})
}

func FuzzImage(f *testing.F) {
	sample, err := json.Marshal(Image{5, ref{hash{1}, place{packID{1}, 70}, 10}})
	check(f, err)
	f.Add(sample)
	s := newStore()
	f.Fuzz(func(t *testing.T, text []byte) {
		var im, again Image
		if json.Unmarshal(text, &im) != nil {
			return
		}
		text, err := json.Marshal(im)
		check(t, errors.Join(err, json.Unmarshal(text, &again)))
		if again != im || s.height(im) > 7 {
			t.Fatalf("%+v came back as %+v", im, again)
		}
	})
}

// FuzzPack mends the checksum, so that the parsers behind it are reached.
func FuzzPack(f *testing.F) {
	f.Add(samplePack())
	paths, _ := filepath.Glob("testdata/*/packs/*.pack")
	for _, path := range paths {
		pack, err := os.ReadFile(path)
		check(f, err)
		f.Add(pack)
	}
	s := newStore()
	f.Fuzz(func(t *testing.T, pack []byte) {
		// accepted fails unless the frame has that hash by the other route too.
		accepted := func(frame []byte, sum hash) (ok bool) {
			for level := range 256 {
				if _, err := s.decode(frame, sum, level, nil); err == nil {
					ok = true
					break
				} else if !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrNewerFormat) {
					t.Fatalf("unclassified error: %v", err)
				}
			}
			if own, identified := s.identify(frame); ok != (identified && own == sum) {
				t.Fatalf("decode says %v, and identify disagrees", ok)
			}
			return ok
		}
		salvaged := s.salvage(packID{}, pack, nil)
		for _, r := range salvaged.blobs {
			if !accepted(salvaged.data[r.offset:][:r.length], r.hash) {
				t.Fatal("a salvaged blob does not verify")
			}
		}

		if len(pack) < footerSize {
			return
		}
		tail := pack[len(pack)-footerSize:]
		id := packID(tail)
		end, err := parseFooter(id, tail, int64(len(pack)))
		if err != nil || end.key != noKey {
			return
		}
		data := pack[end.indexOffset:][:end.indexSize]
		end.checksum = crc32.Checksum(data, castagnoli)
		index, err := parseIndex(end, data)
		check(t, err)
		for entry := range index.refs(id) {
			r, ok := index.find(id, entry.hash)
			if ok && (r.hash != entry.hash || !r.valid()) {
				t.Fatalf("looking for %v found %v", entry, r)
			}
			if ok && int(r.offset)+int(r.length) <= len(pack) {
				accepted(pack[r.offset:][:r.length], r.hash)
			}
		}
	})
}
