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

// A fixture is a store or a cache that an earlier release wrote. Never regenerate one.
type fixture struct {
	dir    string
	Image  Image
	Digest string
}

func copyFixture(t *testing.T, name string) fixture {
	f := fixture{dir: t.TempDir()}
	check(t, os.CopyFS(f.dir, os.DirFS("testdata/"+name)))
	text, err := os.ReadFile(f.dir + "/image.json")
	check(t, errors.Join(err, json.Unmarshal(text, &f)))
	return f
}

// fixtureContent is that of every fixture's image.
func fixtureContent() []byte {
	data := make([]byte, 3*mib+4)
	copy(data, "first")
	copy(data[3*mib:], "last")
	return data
}

// In this one, a first collection has moved part of the image, and a second was killed after condemning.
func TestOpensCollectedVersion1(t *testing.T) {
	f := copyFixture(t, "v1-collected")
	s := open(t, f.dir)
	wantWhole(t, s, f.Image, fixtureContent())
	if claims, err := s.Claims(t.Context()); err != nil || len(claims) != 1 || len(names(t, s, condemnedPrefix)) != 1 {
		t.Errorf("the claims are %v (%v)", claims, err)
	}
	if totals := collect(t, s, f.Image); totals.DeletedPacks != 1 || len(names(t, s, condemnedPrefix)) != 0 {
		t.Errorf("got %+v", totals)
	}
	wantWhole(t, s, f.Image, fixtureContent())
}

func TestOpensCacheVersion1(t *testing.T) {
	f, s := copyFixture(t, "v1-cache"), open(t, t.TempDir())
	var err error
	s.cache, err = openCache(t.Context(), f.dir, mib)
	check(t, err)
	wantContent(t, s, f.Image, fixtureContent())
}

func TestOpensVersion1(t *testing.T) {
	fixture, want := copyFixture(t, "v1"), fixtureContent()
	s := open(t, fixture.dir)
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
	check(t, os.WriteFile(dir+"/format", []byte("cairn-store 3\n"), 0o600))
	_, storeErr := Open(dir)
	check(t, os.WriteFile(dir+"/format", []byte("cairn-cache 3\n"), 0o600))
	_, cacheErr := openCache(t.Context(), dir, mib)

	n := sampleNode()
	n[0] = 3
	_, nodeErr := parseNode(withChecksum(n[:len(n)-crc32.Size]), 1)

	pack := samplePack()
	tail := pack[len(pack)-footerSize:]
	tail[28] = 3
	_, packErr := parseFooter(packID{}, tail, int64(len(pack)))

	imageErr := json.Unmarshal([]byte(`{"version":3,"size":1}`), new(Image))
	for what, err := range map[string]error{"store": storeErr, "cache": cacheErr, "manifest": nodeErr, "pack": packErr, "image": imageErr} {
		if !errors.Is(err, ErrNewerFormat) || !bytes.Contains([]byte(err.Error()), []byte(what+" format 3")) {
			t.Errorf("%s: got %v", what, err)
		}
	}
}
