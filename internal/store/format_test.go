package store

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"os"
	"testing"
)

// The files in testdata/v1 were written by the first release. Never regenerate them.
func TestOpensVersion1(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	text, err := os.ReadFile(dir + "/image.json")
	check(t, err)
	var fixture struct {
		Image  Image
		Digest string
	}
	check(t, json.Unmarshal(text, &fixture))

	want := make([]byte, 3*mib+4)
	copy(want, "first")
	copy(want[3*mib:], "last")
	s := open(t, dir)
	wantContent(t, s, fixture.Image, want)
	check(t, s.Verify(t.Context(), fixture.Image))
	if got := put(t, s, want).Digest(); got != fixture.Digest || fixture.Image.Digest() != got {
		t.Errorf("the digest is now %s, and was %s", got, fixture.Digest)
	}
	check(t, s.backend.remove(t.Context(), fixture.Image.root.pack.name()))
	wantContent(t, reopen(t, s), fixture.Image, want)
}

func sampleNode() []byte {
	n := node{0: {hash{1}, place{packID{1}, 0}, 10}, 63: {hash{2}, place{packID{2}, 70}, 20}}
	return n.encode(1)
}

func samplePack() []byte {
	p := &packBuilder{}
	p.add(hash{2}, []byte("two"))
	p.add(hash{1}, []byte("one"))
	return p.finish()
}

func withChecksum(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(bytes.Clone(body), crc32.Checksum(body, castagnoli))
}

func TestNewerFormatsAreRefusedByName(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/format", []byte("cairn-store 2\n"), 0o600))
	_, storeErr := Open(dir)

	n := sampleNode()
	n[0] = 2
	_, nodeErr := parseNode(withChecksum(n[:len(n)-crc32.Size]), 1)

	pack := samplePack()
	tail := pack[len(pack)-footerSize:]
	tail[28] = 2
	_, packErr := parseFooter(packID{}, tail, int64(len(pack)))

	imageErr := json.Unmarshal([]byte(`{"version":2,"size":1}`), new(Image))
	for what, err := range map[string]error{"store": storeErr, "manifest": nodeErr, "pack": packErr, "image": imageErr} {
		if !errors.Is(err, ErrNewerFormat) || !bytes.Contains([]byte(err.Error()), []byte(what+" format 2")) {
			t.Errorf("%s: got %v", what, err)
		}
	}
}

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

func FuzzPack(f *testing.F) {
	f.Add(samplePack())
	s := &Store{chunkSize: ChunkSize}
	f.Fuzz(func(t *testing.T, pack []byte) {
		end, err := parseFooter(packID{}, pack[max(0, len(pack)-footerSize):], int64(len(pack)))
		if err != nil {
			return
		}
		data := pack[end.indexOffset:][:end.indexSize]
		end.checksum = crc32.Checksum(data, castagnoli)
		index, err := parseIndex(end, data)
		check(t, err)
		r, ok := index.find(packID{}, hash{1})
		if !ok || int(r.offset)+int(r.length) > len(pack) {
			return
		}
		for level := range 2 {
			if _, err := s.decode(pack[r.offset:][:r.length], r.hash, level, nil); err == nil {
				t.Fatal("a blob passed under a hash that is not its own")
			}
		}
	})
}
