package pager_test

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

func (r *rig) openOver(id string, kind pager.Kind, hold string, size int) *os.File {
	r.t.Helper()
	path, err := r.Client.Open(r.t.Context(), pager.Spec{ID: id, Kind: kind, Base: store.Zero(int64(size)), Hold: hold})
	check(r.t, err)
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	check(r.t, err)
	r.t.Cleanup(func() { f.Close() })
	return f
}

func TestHoldKeepsItsMomentWhateverHappensToItsVolume(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	change := func(f *os.File, content []byte, seed uint64, offset int) []byte {
		content = slices.Clone(content)
		copy(content[offset:], random(seed, 3*page))
		write(t, f, content[offset:][:3*page], offset)
		return content
	}
	base := random(1, mib)
	parent := r.open("parent", pager.Disk, r.put(base))
	first := change(parent, base, 2, chunk)
	check(t, r.Client.Hold(ctx, "parent", r.seal("parent"), "first", nil))
	later := change(parent, change(parent, first, 3, chunk+page), 4, 9*chunk)
	r.wantImage(r.capture("parent").Image, later)
	change(parent, later, 5, chunk-page)
	check(t, r.Client.Close(ctx, "parent"))

	child := r.openOver("child", pager.Disk, "first", mib)
	wantContent(t, child, 0, first)
	second := change(child, first, 6, chunk+2*page)
	check(t, r.Client.Hold(ctx, "child", r.seal("child"), "second", nil))
	third := change(child, second, 7, chunk)
	grandchild := r.openOver("grandchild", pager.Diff, "second", mib)
	wantContent(t, grandchild, 0, second)
	if _, err := r.Client.Commit(ctx, "child", r.seal("child")); err == nil {
		t.Error("a volume was stored over a hold that is not")
	}

	for i, name := range []string{"first", "second"} {
		stored, err := r.Client.CommitHold(ctx, name)
		check(t, err)
		r.wantImage(stored.Image, [][]byte{first, second}[i])
		check(t, r.Client.Rebase(ctx, name, stored.Image))
		check(t, r.Client.Release(ctx, name))
		wantContent(t, grandchild, 0, second)
	}
	r.wantImage(r.capture("child").Image, third)
	r.wantImage(r.capture("grandchild").Image, second)
	if _, err := r.Client.CommitHold(ctx, "first"); !errors.Is(err, pager.ErrNotOpen) {
		t.Errorf("storing a released hold: got %v, want ErrNotOpen", err)
	}
}

func TestDiskOverAHoldOutlastsThePagerOnlyOnceRebased(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	want := random(1, mib)
	write(t, r.open("parent", pager.Disk, store.Zero(mib)), want, 0)
	for _, name := range []string{"kept", "lost"} {
		check(t, r.Client.Hold(ctx, "parent", r.seal("parent"), name, nil))
		check(t, r.openOver(name, pager.Disk, name, mib).Sync())
	}
	stored, err := r.Client.CommitHold(ctx, "kept")
	check(t, err)
	check(t, r.Client.Rebase(ctx, "kept", stored.Image))
	r.Kill()
	r.start()

	wantContent(t, r.open("kept", pager.Disk, store.Zero(mib)), 0, want)
	if _, err := r.Client.Open(ctx, pager.Spec{ID: "lost", Kind: pager.Disk, Base: store.Zero(mib)}); !pager.Refused(err) {
		t.Errorf("opening a disk whose hold was lost: got %v, want a refusal", err)
	}
}
