package store

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/keyring"
)

// holds reports whether a file under dir has the text.
func holds(t *testing.T, dir string, text []byte) (found bool) {
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found = found || bytes.Contains(must(os.ReadFile(path)), text)
		}
		return err
	}))
	return found
}

func newKeyFile(t *testing.T) string {
	path := t.TempDir() + "/key"
	must(keyring.Load(path, true))
	return path
}

func wantKeyError(t *testing.T, err error, naming string) {
	t.Helper()
	if !errors.Is(err, ErrKey) || IsDamage(err) || IsOutage(err) || !strings.Contains(err.Error(), naming) {
		t.Errorf("got %v, want an error about a key that names %q", err, naming)
	}
}

func TestNeitherDataNorHashesCanBeReadFromTheStoreOrItsCache(t *testing.T) {
	for _, keys := range [][]string{{testKey}, nil} {
		dir, cacheDir, data := t.TempDir(), t.TempDir(), random(1, mib)
		s := must(Open(dir, keys...))
		s.cache = must(openCache(t.Context(), cacheDir, 64*mib))
		im := put(t, s, data)
		chunk := chunkRef(t, s, im, 3)
		for what, found := range map[string]bool{
			"data": holds(t, dir, data[100:132]), "cached data": holds(t, cacheDir, data[100:132]),
			"a chunk's hash": holds(t, dir, chunk.hash[:]), "a node's hash": holds(t, dir, im.root.hash[:]),
		} {
			if found != (keys == nil) {
				t.Errorf("with keys %v, finding %s gave %v", keys, what, found)
			}
		}
		if _, cached := s.fromCache(s.cache, chunk, 0); !cached {
			t.Errorf("with keys %v, the cache is of no use", keys)
		}
	}
}

func TestAnyChangedByteOfAPackIsDamage(t *testing.T) {
	s := open(t, t.TempDir())
	im := put(t, s, []byte("state"))
	path := pathIn(s, im.root.pack.name())
	sound := must(os.ReadFile(path))
	s.backend = hookedBackend{s.backend, func(string) error { return errors.ErrUnsupported }} // marks would cost an fsync each
	for at := range sound {
		changed := slices.Clone(sound)
		changed[at] ^= 2
		check(t, os.WriteFile(path, changed, 0o600))
		damaged, err := s.Scrub(t.Context())
		if damaged != 1 || err != nil {
			t.Errorf("byte %d of %d: %d packs are damaged (%v)", at, len(sound), damaged, err)
		}
		if at < int(im.root.offset+im.root.length) {
			wantDamage(t, s.Verify(t.Context(), im), ErrCorrupt, im.root.pack)
		}
	}
}

func TestAPackIsNewerOnlyInAStoreThatIs(t *testing.T) {
	s := must(Open(t.TempDir()))
	im := put(t, s, []byte("state"))
	path := pathIn(s, im.root.pack.name())
	data := must(os.ReadFile(path))
	for _, version := range []byte{0, sealedVersion, sealedVersion + 1} {
		data[len(data)-12] = version
		check(t, os.WriteFile(path, data, 0o600))
		wantDamage(t, s.Check(t.Context(), im), ErrCorrupt, im.root.pack)
	}
	check(t, os.WriteFile(pathIn(s, formatName), formatText("store", sealedVersion+1), 0o600))
	if err := s.Check(t.Context(), im); !errors.Is(err, ErrNewerFormat) || IsDamage(err) {
		t.Errorf("got %v", err)
	}
}

func TestAnEnvelopeOpensOnlyInItsPlace(t *testing.T) {
	s := open(t, t.TempDir())
	p := newPackBuilder(nil, must(s.currentKey(t.Context())))
	r := p.add(hash{1}, []byte("frame"))
	for at, want := range map[place]error{r.place: nil, {r.pack, 1}: ErrCorrupt, {packID{1}, 0}: ErrCorrupt} {
		if _, err := s.unseal(p.data, at, new([]byte)); !errors.Is(err, want) {
			t.Errorf("at %v: got %v, want %v", at, err, want)
		}
	}
}

func TestEncryptionAllocatesNothingForABlob(t *testing.T) {
	s := open(t, t.TempDir())
	p := newPackBuilder(make([]byte, mib), must(s.currentKey(t.Context())))
	frame, buf := random(1, ChunkSize), new([]byte)
	if n := testing.AllocsPerRun(100, func() { must(s.unseal(p.appendBlob(p.data, frame), place{p.id, 0}, buf)) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAWrongWrappingKeyIsRefusedByName(t *testing.T) {
	dir := t.TempDir()
	wanted := open(t, dir).WrappingKeys()[0]
	for _, keys := range [][]string{nil, {newKeyFile(t)}} {
		_, err := Open(dir, keys...)
		wantKeyError(t, err, wanted)
	}
	_, err := Open(dir, dir+"/absent")
	wantKeyError(t, err, "absent")

	saved := t.TempDir() + "/key"
	check(t, os.WriteFile(saved, []byte("\ufeff"+strings.TrimSpace(string(must(os.ReadFile(testKey))))+"\r\n"), 0o600))
	_, err = Open(dir, newKeyFile(t), saved)
	check(t, err)
}

func TestAMissingDataKeyMarksAndDeletesNothing(t *testing.T) {
	ctx, s, data := t.Context(), open(t, t.TempDir()), random(1, mib)
	im, old := put(t, s, data), must(s.currentKey(ctx))
	check(t, s.AddDataKey(ctx))
	put(t, s, []byte("garbage"))
	for _, name := range old.names() {
		check(t, s.backend.remove(ctx, name))
	}
	cold, packs := reopen(t, s), names(t, s, packsPrefix)

	_, readErr := cold.ReadAll(ctx, im)
	_, scrubErr := cold.Scrub(ctx)
	marking := must(cold.BeginCollection(ctx))
	unmarked := condemn(t, cold)
	_, sweepErr := unmarked.Sweep(ctx)
	check(t, unmarked.Close(ctx))
	for _, err := range []error{readErr, scrubErr, sweepErr, cold.Check(ctx, im), cold.Verify(ctx, im), marking.Mark(ctx, im), must(cold.Census(ctx)).Keys[0].Err} {
		wantKeyError(t, err, old.id.String())
	}
	if cold.RetireKeys(ctx) == nil || len(names(t, s, damagedPrefix)) > 0 || !slices.Equal(names(t, s, packsPrefix), packs) {
		t.Error("a key was retired, damage was marked or a pack was deleted")
	}

	must(s.Scrub(ctx)) // this process still holds the key
	wantContent(t, cold, im, data)
}

func TestADataKeySurvivesDamageToOneCopy(t *testing.T) {
	s := open(t, t.TempDir())
	im, key := put(t, s, []byte("state")), must(s.currentKey(t.Context()))
	harm := func(i int) {
		path := pathIn(s, key.names()[i])
		data := must(os.ReadFile(path))
		data[30] ^= 1
		check(t, os.WriteFile(path, data, 0o600))
	}
	harm(0)
	must(reopen(t, s).Scrub(t.Context()))
	harm(1)
	wantContent(t, reopen(t, s), im, []byte("state"))
	harm(0)
	_, err := Open(pathIn(s, ""), testKey)
	wantKeyError(t, err, key.id.String())
	_, err = s.BeginCollection(t.Context())
	wantKeyError(t, err, key.id.String())

	// No new key takes the place of those that are lost, whatever else is.
	for _, name := range []string{keysPrefix, formatName} {
		check(t, os.RemoveAll(pathIn(s, name)))
		_, err = Open(pathIn(s, ""), testKey)
		wantKeyError(t, err, keysPrefix)
	}
}
