package store

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"maps"
	"os"
	"slices"
	"testing"
	"testing/iotest"

	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// The command line, parsed later, overrides these.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40"), flag.Set("rapid.steps", "8")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestImagesOfAnySizeComeBackInAnotherProcess(t *testing.T) {
	s := open(t, t.TempDir())
	for _, size := range []int{0, 1, ChunkSize - 1, ChunkSize, ChunkSize + 1, mib, mib + 1, 20*mib + 7} {
		data := random(uint64(size), size)
		text, err := json.Marshal(put(t, s, data))
		check(t, err)
		var im Image
		check(t, json.Unmarshal(text, &im))
		other := reopen(t, s)
		wantContent(t, other, im, data)
		check(t, other.Verify(t.Context(), im))
		if size < 2*ChunkSize {
			check(t, iotest.TestReader(other.Reader(t.Context(), im), data))
		}
	}
}

func TestZerosAndRepeatsAreNotStored(t *testing.T) {
	s := open(t, t.TempDir())
	if im := put(t, s, make([]byte, 3*mib)); im != Zero(3*mib) || len(names(t, s, packsPrefix)) != 0 {
		t.Fatalf("zeros gave %+v and packs %v", im, names(t, s, packsPrefix))
	}
	data := bytes.Repeat(random(1, ChunkSize), 1000)
	first, second := put(t, s, data), put(t, s, data)
	_, size, err := s.backend.tail(t.Context(), first.root.pack.name(), 0)
	check(t, err)
	if first != second || len(names(t, s, packsPrefix)) != 1 || size > 2*ChunkSize {
		t.Errorf("one repeated chunk, stored twice, took packs %v, the first of %d bytes", names(t, s, packsPrefix), size)
	}
	if Zero(1).Digest() == Zero(2).Digest() {
		t.Error("the digest ignores the size")
	}
}

func TestUpdatesMatchAModel(t *testing.T) {
	s, elsewhere := open(t, t.TempDir()), open(t, t.TempDir())
	// Small chunks reach three levels with little data.
	const size = 64
	s.chunkSize, elsewhere.chunkSize = size, size
	rapid.Check(t, func(t *rapid.T) {
		ctx := context.Background()
		data := make([]byte, rapid.SampledFrom([]int{1, size*fanout - 1, size*fanout + 1, size*fanout*fanout + 99}).Draw(t, "size"))
		im, before := Zero(int64(len(data))), bytes.Clone(data)
		t.Repeat(map[string]func(*rapid.T){"update": func(t *rapid.T) {
			dirty := map[int64]bool{}
			for range rapid.IntRange(0, 4).Draw(t, "writes") {
				at := rapid.IntRange(0, len(data)-1).Draw(t, "offset")
				run := data[at:min(len(data), at+rapid.IntRange(1, 9000).Draw(t, "length"))]
				clear(run)
				if rapid.Bool().Draw(t, "data") {
					copy(run, random(rapid.Uint64Max(3).Draw(t, "seed"), len(run)))
				}
				for i := range run {
					dirty[int64(at+i)/size] = true
				}
			}
			done := update(t, s, im, data, slices.Sorted(maps.Keys(dirty))...)
			wantContent(t, s, done.Image, data)
			wantContent(t, s, im, before)

			var want int64
			for at := 0; at < len(data); at += size {
				if end := min(at+size, len(data)); !bytes.Equal(data[at:end], before[at:end]) {
					want += int64(end - at)
				}
			}
			got, err := s.ChangedBytes(ctx, im, done.Image)
			if err != nil || got != want || done.ChangedBytes != want {
				t.Fatalf("changed bytes: compared %d (%v), reported %d, want %d", got, err, done.ChangedBytes, want)
			}
			im, before = done.Image, bytes.Clone(data)
		}})
		check(t, s.Verify(ctx, im))
		if put(t, elsewhere, data).Digest() != im.Digest() {
			t.Fatalf("the digest depends on how the image was made")
		}
	})
}

func TestChangedBytesComparesImagesOfDifferentHeights(t *testing.T) {
	s := open(t, t.TempDir())
	data := random(1, mib+100)
	long, short := put(t, s, data), put(t, s, data[:3*ChunkSize])
	for _, pair := range [][2]Image{{long, short}, {short, long}} {
		if got, err := s.ChangedBytes(t.Context(), pair[0], pair[1]); err != nil || got != mib+100-3*ChunkSize {
			t.Errorf("got %d, %v", got, err)
		}
	}
}

func TestOneChunkOfATebibyteCostsAFewNodes(t *testing.T) {
	s := open(t, t.TempDir())
	const size = 1 << 40
	want := random(1, ChunkSize)
	done, err := s.Update(t.Context(), Zero(size), []int64{size/ChunkSize - 1}, func(p []byte, _ int64) error {
		copy(p, want)
		return nil
	})
	check(t, err)
	cold, got := reopen(t, s), make([]byte, ChunkSize)
	_, err = cold.Reader(t.Context(), done.Image).ReadAt(got, size-ChunkSize)
	check(t, err)
	if !bytes.Equal(got, want) || done.StoredBytes > ChunkSize+2048 || cold.nodes.Len() != 5 {
		t.Errorf("stored %d bytes and read %d nodes", done.StoredBytes, cold.nodes.Len())
	}
}

func TestDeepAncestryAddsNothingToARead(t *testing.T) {
	s := open(t, t.TempDir())
	data := random(0, 2*mib)
	im := put(t, s, data)
	for depth := range 30 {
		copy(data[mib:], random(uint64(depth+1), 10))
		im = update(t, s, im, data, mib/ChunkSize).Image
	}
	cold := reopen(t, s)
	wantContent(t, cold, im, data)
	if cold.nodes.Len() != 3 || cold.indexes.Len() != 0 {
		t.Errorf("read %d nodes and %d indexes", cold.nodes.Len(), cold.indexes.Len())
	}
}

func TestWritersNeedNoCoordination(t *testing.T) {
	dir := t.TempDir()
	var writers errgroup.Group
	images := make([]Image, 6)
	for i := range images {
		writers.Go(func() error {
			s, err := Open(dir, testKey)
			if err == nil {
				images[i], err = s.Put(t.Context(), bytes.NewReader(random(uint64(i/2), mib)))
			}
			return err
		})
	}
	check(t, writers.Wait())
	for i, im := range images {
		wantContent(t, open(t, dir), im, random(uint64(i/2), mib))
	}
}

func TestPutNeverPassesOffAShortImage(t *testing.T) {
	s := open(t, t.TempDir())
	cutShort := io.MultiReader(bytes.NewReader(random(1, mib+5)), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := s.Put(t.Context(), cutShort); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a failing source gave %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	endless := readerFunc(func(p []byte) (int, error) { cancel(); return len(p), nil })
	if _, err := s.Put(ctx, endless); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling gave %v", err)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestTextWithNoRepeatsIsStillCompressed(t *testing.T) {
	text := []byte(base64.StdEncoding.EncodeToString(random(1, ChunkSize*3/4)))
	if got := len(compress(nil, text)); got > ChunkSize*4/5 {
		t.Errorf("a chunk of base64 takes %d bytes", got)
	}
}
