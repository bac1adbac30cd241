package store

import (
	"bytes"
	"context"
	"errors"
	"os"
	"strings"
	"testing"
)

// rekey takes the steps that follow a new data key.
func rekey(ctx context.Context, s *Store, roots ...Image) error {
	if err := s.ForbidPlaintext(ctx); err != nil {
		return err
	}
	c, err := s.BeginCollection(ctx)
	if err != nil {
		return err
	}
	err = c.Rewrite(ctx)
	for _, root := range roots {
		err = errors.Join(err, c.Mark(ctx, root))
	}
	if err := errors.Join(err, c.Condemn(ctx), c.Compact(ctx)); err != nil {
		return err
	}
	if _, err := c.Sweep(ctx); err != nil {
		return err
	}
	return errors.Join(c.Close(ctx), s.RetireKeys(ctx))
}

func wantOneKey(t *testing.T, s *Store) KeyUse {
	t.Helper()
	c := must(s.Census(t.Context()))
	if !c.Encrypted || c.Stale() > 0 || len(c.Keys) != 1 || c.Keys[0].Packs == 0 || len(must(s.listKeys(t.Context())).objects) != 1 {
		t.Fatalf("got %+v, want all under one key", c)
	}
	return c.Keys[0]
}

func TestOpensVersion2(t *testing.T) {
	f := copyFixture(t, "v2")
	s := open(t, f.dir)
	wantOneKey(t, s)
	wantWhole(t, s, f.Image, fixtureContent())
	if damaged, err := s.Scrub(t.Context()); damaged > 0 || err != nil || f.Image.Digest() != f.Digest {
		t.Errorf("%d packs are damaged (%v), and the digest is %s", damaged, err, f.Image.Digest())
	}
}

func TestAReleasedStoreStaysAsItIsUntilItIsConverted(t *testing.T) {
	for _, name := range []string{"v1", "v1-collected"} {
		f := copyFixture(t, name)
		s, reader := open(t, f.dir), open(t, f.dir)
		data := random(1, mib)
		im := put(t, s, data)
		if !holds(t, f.dir, data[:32]) || string(must(os.ReadFile(f.dir+"/format"))) != "cairn-store 1\n" {
			t.Fatal("release 0.1.0 could not read the store")
		}
		check(t, errors.Join(s.Encrypt(t.Context()), rekey(t.Context(), s, f.Image, im)))
		wantOneKey(t, s)
		wantWhole(t, s, f.Image, fixtureContent())
		wantContent(t, reader, im, data)
		later := random(2, mib)
		put(t, reader, later)
		if holds(t, f.dir, data[:32]) || holds(t, f.dir, later[:32]) || string(must(os.ReadFile(f.dir+"/format"))) != "cairn-store 2\n" {
			t.Error("plaintext is left, or release 0.1.0 would open the store")
		}
	}
}

func TestAConversionThatStopsAtAnyWriteCanBeRunAgain(t *testing.T) {
	for limit, stopped := 0, true; stopped; limit++ {
		f := copyFixture(t, "v1")
		convert := func(s *Store) error {
			if err := s.Encrypt(t.Context()); err != nil {
				return err
			}
			return rekey(t.Context(), s, f.Image)
		}
		s, left := open(t, f.dir), limit
		s.backend = overwriting{hookedBackend{s.backend, func(string) error {
			left--
			if left < 0 {
				return errors.New("stopped")
			}
			return nil
		}}, f.dir}
		stopped = convert(s) != nil
		if stopped != (left < 0) {
			t.Fatalf("with %d writes, it failed: %v", limit, stopped)
		}
		s = open(t, f.dir)
		wantWhole(t, s, f.Image, fixtureContent())
		check(t, convert(s))
		wantOneKey(t, s)
		wantWhole(t, s, f.Image, fixtureContent())
	}
}

// overwriting lets a directory's format be replaced by a put, as a bucket's is.
type overwriting struct {
	hookedBackend
	dir string
}

func (b overwriting) put(ctx context.Context, name string, data []byte) error {
	if err := b.hookedBackend.put(ctx, name, data); err != nil || name != formatName {
		return err
	}
	return os.WriteFile(b.dir+"/"+name, data, 0o600)
}

func TestAWriterThatMissedTheConversionLeavesNoPlaintext(t *testing.T) {
	dir, cacheDir, data := t.TempDir(), t.TempDir(), random(1, mib)
	late, s := must(Open(dir)), open(t, dir)
	late.cache, s.cache = must(openCache(t.Context(), cacheDir, 64*mib)), must(openCache(t.Context(), cacheDir, 64*mib))
	earlier := random(2, mib)
	im := put(t, late, earlier)
	late.backend = hookedBackend{late.backend, func(name string) error {
		return errors.Join(s.Encrypt(t.Context()), rekey(t.Context(), s, im))
	}}
	if _, err := late.Put(t.Context(), bytes.NewReader(data)); !errors.Is(err, errLatePlaintext) {
		t.Errorf("got %v", err)
	}
	late.cache.write(place{}, data)
	if wantOneKey(t, s); holds(t, dir, data[:32]) || holds(t, cacheDir, data[:32]) || holds(t, cacheDir, earlier[:32]) {
		t.Error("plaintext is left")
	}
}

func TestRotationChangesBothKeys(t *testing.T) {
	dir, next, data := t.TempDir(), newKeyFile(t), random(1, mib)
	before := open(t, dir)
	im := put(t, before, data)
	old, oldPack := wantOneKey(t, before), must(os.ReadFile(pathIn(before, im.root.pack.name())))

	s := must(Open(dir, next, testKey))
	check(t, s.AddDataKey(t.Context()))
	if s.RetireKeys(t.Context()) == nil {
		t.Error("a key that is in use was retired")
	}
	check(t, rekey(t.Context(), s, im))
	if now := wantOneKey(t, s); now.ID <= old.ID || now.WrappedBy != s.WrappingKeys()[0] {
		t.Errorf("the key was %+v, and is %+v", old, now)
	}
	_, err := Open(dir, testKey)
	wantKeyError(t, err, s.WrappingKeys()[0])

	// A pack that turns up under the retired key hides no copy, and can be collected.
	check(t, s.backend.put(t.Context(), im.root.pack.name(), oldPack))
	after := must(Open(dir, next))
	wantContent(t, after, im, data)
	check(t, rekey(t.Context(), after, im))
	wantOneKey(t, after)
	wantContent(t, must(Open(dir, next)), im, data)
}

func TestNoImageLeansOnAPackThatArrivedAfterItsKeyWasRetired(t *testing.T) {
	s, data := open(t, t.TempDir()), random(1, mib)
	stalled := reopen(t, s)
	stalled.backend = hookedBackend{s.backend, func(string) error { return errors.Join(s.AddDataKey(t.Context()), rekey(t.Context(), s)) }}
	if _, err := stalled.Put(t.Context(), bytes.NewReader(data)); !errors.Is(err, errLateKey) {
		t.Errorf("got %v", err)
	}
	stalled.backend = s.backend
	im := put(t, stalled, data)
	wantContent(t, reopen(t, s), im, data)
}

func TestHostsThatStartAStoreAtOnceAgree(t *testing.T) {
	dir := t.TempDir()
	var first *Store
	var im Image
	second := newStore()
	check(t, second.AddWrappingKeys([]string{testKey}))
	second.backend = hookedBackend{must(openDirectory(dir, packsPrefix, keysPrefix)), func(name string) error {
		if first == nil && strings.HasPrefix(name, keysPrefix) {
			first = open(t, dir)
			im = put(t, first, []byte("early"))
		}
		return nil
	}}
	check(t, second.create(t.Context()))
	if keys := must(first.listKeys(t.Context())).live(); len(keys) != 2 || must(first.currentKey(t.Context())).id != must(second.currentKey(t.Context())).id {
		t.Errorf("they disagree, or did not race: the keys are %v", keys)
	}
	wantContent(t, second, im, []byte("early"))
	wantContent(t, first, put(t, second, []byte("late")), []byte("late"))
}

func testConversion(t *testing.T, site *site) {
	site.config.KeyFiles = nil
	cacheDir, data := t.TempDir(), random(1, mib)
	im := put(t, site.process(cacheDir), data)
	site.config.KeyFiles = []string{testKey}
	s, other := site.host(), site.process(cacheDir)
	if !holds(t, cacheDir, data[:32]) {
		t.Fatal("the cache of a plain store has no plaintext")
	}
	check(t, errors.Join(s.Encrypt(t.Context()), rekey(t.Context(), s, im), s.AddDataKey(t.Context()), rekey(t.Context(), s, im)))
	wantOneKey(t, other)
	wantContent(t, other, im, data)
	if holds(t, cacheDir, data[:32]) {
		t.Error("another host's cache still has plaintext")
	}
}
