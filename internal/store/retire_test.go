package store

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestAPackThatArrivesAsItsKeyIsRetiredKeepsThatKey(t *testing.T) {
	ctx, s, data := t.Context(), open(t, t.TempDir()), random(1, mib)
	im := put(t, s, data)
	path, aside := pathIn(s, im.root.pack.name()), t.TempDir()+"/pack"
	check(t, errors.Join(os.Rename(path, aside), s.AddDataKey(ctx)))
	retiring := reopen(t, s)
	retiring.backend = hookedBackend{s.backend, func(name string) error {
		if strings.HasSuffix(name, retiredSuffix) {
			return os.Rename(aside, path)
		}
		return nil
	}}
	if retiring.RetireKeys(ctx) == nil {
		t.Error("the pack went unnoticed")
	}
	wantContent(t, reopen(t, s), im, data)
	check(t, rekey(ctx, reopen(t, s), im))
	wantOneKey(t, s)
	wantContent(t, reopen(t, s), im, data)
}

func TestACheckNeedsTheKeyOfEveryPack(t *testing.T) {
	ctx, s, data := t.Context(), open(t, t.TempDir()), random(1, mib)
	base, old := put(t, s, data), must(s.currentKey(ctx))
	check(t, s.AddDataKey(ctx))
	data[0]++
	im := update(t, s, base, data, 0).Image // its one node is under the new key, and most chunks are not
	for _, name := range old.names() {
		check(t, s.backend.remove(ctx, name))
	}
	cold := reopen(t, s)
	wantKeyError(t, cold.Check(ctx, im), old.id.String())

	// A key that is lost for good can be given up.
	check(t, s.backend.put(ctx, old.id.retiredName(), nil))
	wantDamage(t, cold.Check(ctx, im), ErrCorrupt, base.root.pack)
	if totals := collect(t, cold); totals.DeletedPacks != 2 {
		t.Errorf("got %+v", totals)
	}
}

func TestABackupThatKeptTheOldFormatFileIsStillEncrypted(t *testing.T) {
	f, data := copyFixture(t, "v2"), random(1, mib)
	check(t, os.WriteFile(f.dir+"/format", formatText("store", formatVersion), 0o600))
	s := open(t, f.dir)
	wantContent(t, s, put(t, s, data), data)
	wantOneKey(t, s)
}
