package pager_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/pager/pagertest"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const (
	page  = 4096
	chunk = store.ChunkSize
	mib   = 1 << 20
)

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

// A rig is a pager in another process, with its store.
type rig struct {
	*pagertest.Process
	t             testing.TB
	dir, storeDir string
}

func newRig(t testing.TB) *rig { return newRigIn(t, filepath.Join(t.TempDir(), "pager")) }

func newRigIn(t testing.TB, dir string) *rig {
	r := &rig{t: t, dir: dir, storeDir: filepath.Join(t.TempDir(), "store")}
	r.start()
	return r
}

func (r *rig) start() { r.Process = pagertest.StartIn(r.t, r.dir, r.storeDir) }

func (r *rig) put(data []byte) store.Image {
	r.t.Helper()
	im, err := r.Store.Put(r.t.Context(), bytes.NewReader(data))
	check(r.t, err)
	return im
}

func (r *rig) open(id string, kind pager.Kind, base store.Image, prefetch ...pager.Range) *os.File {
	r.t.Helper()
	path, err := r.Client.Open(r.t.Context(), pager.Spec{ID: id, Kind: kind, Base: base, Prefetch: prefetch})
	check(r.t, err)
	flag := os.O_RDWR
	if kind == pager.Shared {
		flag = os.O_RDONLY
	}
	f, err := os.OpenFile(path, flag, 0)
	check(r.t, err)
	r.t.Cleanup(func() { f.Close() })
	return f
}

func (r *rig) seal(id string) pager.Layer {
	r.t.Helper()
	layer, err := r.Client.Seal(r.t.Context(), id)
	check(r.t, err)
	return layer
}

func (r *rig) commit(id string, layer pager.Layer) pager.Committed {
	r.t.Helper()
	done, err := r.Client.Commit(r.t.Context(), id, layer)
	check(r.t, err)
	return done
}

func (r *rig) capture(id string) pager.Committed {
	r.t.Helper()
	return r.commit(id, r.seal(id))
}

func (r *rig) stats(id string) pager.Stats {
	r.t.Helper()
	stats, err := r.Client.Stats(r.t.Context(), id)
	check(r.t, err)
	return stats
}

func (r *rig) wantImage(im store.Image, want []byte) {
	r.t.Helper()
	got, err := r.Store.ReadAll(r.t.Context(), im)
	check(r.t, err)
	wantEqual(r.t, got, want)
}

func (r *rig) packs() []string {
	paths, err := filepath.Glob(filepath.Join(r.storeDir, "packs", "*"))
	check(r.t, err)
	return paths
}

// cutOffStore makes the store unreachable until the returned function is called.
func (r *rig) cutOffStore() func() {
	check(r.t, os.Rename(r.storeDir, r.storeDir+".away"))
	return func() { check(r.t, os.Rename(r.storeDir+".away", r.storeDir)) }
}

func random(seed uint64, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(data)
	return data
}

func write(t failer, f *os.File, data []byte, offset int) {
	t.Helper()
	_, err := f.WriteAt(data, int64(offset))
	check(t, err)
}

func wantContent(t failer, f *os.File, offset int, want []byte) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := f.ReadAt(got, int64(offset))
	check(t, err)
	wantEqual(t, got, want)
}

func wantEqual(t failer, got, want []byte) {
	t.Helper()
	if bytes.Equal(got, want) {
		return
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	t.Fatalf("got %d bytes and want %d; they differ at offset %d", len(got), len(want), at)
}

func mapFile(t testing.TB, f *os.File, size, flags int) []byte {
	t.Helper()
	memory, err := unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, flags)
	check(t, err)
	t.Cleanup(func() { check(t, unix.Munmap(memory)) })
	return memory
}

func dropCache(t failer, f *os.File) {
	t.Helper()
	check(t, unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED))
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
