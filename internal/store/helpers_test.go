package store

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

const mib = 1 << 20

// testKey wraps the data keys of the tests' stores, and of the encrypted fixture.
const testKey = "testdata/wrapping.key"

// failer is what testing.T and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func open(t failer, dir string) *Store {
	t.Helper()
	s, err := Open(dir, testKey)
	check(t, err)
	return s
}

// reopen stands for another process, which shares no cache with s.
func reopen(t failer, s *Store) *Store { return open(t, pathIn(s, "")) }

func random(seed uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	return data
}

// compressible returns data that compresses 2:1: the second half of every 512 bytes is zeros.
func compressible(seed uint64, size int) []byte {
	data := random(seed, size)
	for at := 256; at < size; at += 512 {
		clear(data[at:min(at+256, size)])
	}
	return data
}

func put(t failer, s *Store, data []byte) Image {
	t.Helper()
	im, err := s.Put(context.Background(), bytes.NewReader(data))
	check(t, err)
	return im
}

func update(t failer, s *Store, base Image, data []byte, chunks ...int64) Updated {
	t.Helper()
	done, err := s.Update(context.Background(), base, chunks, func(p []byte, offset int64) error {
		copy(p, data[offset:])
		return nil
	})
	check(t, err)
	return done
}

func wantContent(t failer, s *Store, im Image, want []byte) {
	t.Helper()
	got, err := s.ReadAll(context.Background(), im)
	check(t, err)
	if !bytes.Equal(got, want) {
		t.Fatalf("the image's %d bytes are not the %d that were stored", len(got), len(want))
	}
}

func wantDamage(t failer, err, kind error, pack packID) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), pack.String()) {
		t.Fatalf("got %v, want %q naming pack %s", err, kind, pack)
	}
}

func chunkRef(t failer, s *Store, im Image, index int64) ref {
	t.Helper()
	refs, err := s.chunkRefs(context.Background(), im, index, 1)
	check(t, err)
	return refs[0]
}

func flipBit(t failer, s *Store, r ref) {
	t.Helper()
	path := pathIn(s, r.pack.name())
	data, err := os.ReadFile(path)
	check(t, err)
	data[r.offset+r.length/2] ^= 4
	check(t, os.WriteFile(path, data, 0o600))
}

func names(t testing.TB, s *Store, sub string) []object {
	t.Helper()
	list, err := s.backend.list(t.Context(), sub)
	check(t, err)
	return list
}

func pathIn(s *Store, name string) string { return s.backend.(directory).path(name) }
