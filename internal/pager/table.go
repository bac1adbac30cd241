package pager

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sync/semaphore"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// An inode is a volume's place on the mount. Its number is never reused.
type inode struct {
	*volume
	attr  fuse.Attr // guarded by the table's lock
	names int
	idle  atomic.Bool // it is lingering, with no name
}

// Shared volumes with one sharing are one inode.
type sharing struct {
	image store.Image
	hold  *hold
}

// A table holds the open volumes.
type table struct {
	disksDir string
	source   *store.Store
	log      *slog.Logger
	// forget drops a name from the kernel, which can then free the file's page cache.
	forget func(name string)
	// All volumes share these.
	heldPages, commits *semaphore.Weighted

	// changing orders opening and closing, so that their file operations can run
	// outside mu, which every read and write takes.
	changing sync.Mutex
	stopped  bool
	holds    map[string]*hold
	shared   map[sharing]*inode // not by digest: only its own base is kept from collection for a VM
	stays    []*stay            // oldest first
	lastIno  uint64

	mu    sync.RWMutex
	byID  map[string]*inode
	byIno map[uint64]*inode
}

func newTable(disksDir string, src *store.Store, log *slog.Logger) (*table, error) {
	// A pager killed between making a scratch file and unlinking it leaves the name.
	entries, err := os.ReadDir(disksDir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".scratch") {
			err = errors.Join(err, os.Remove(filepath.Join(disksDir, entry.Name())))
		}
	}
	return &table{
		disksDir: disksDir, source: src, log: log, lastIno: fuse.FUSE_ROOT_ID,
		heldPages: semaphore.NewWeighted(maxHeldPages), commits: semaphore.NewWeighted(maxCommits),
		holds: map[string]*hold{}, shared: map[sharing]*inode{}, byID: map[string]*inode{}, byIno: map[uint64]*inode{},
	}, err
}

func (t *table) find(id string) (*inode, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if n := t.byID[id]; n != nil {
		return n, nil
	}
	return nil, ErrNotOpen
}

func (t *table) inode(ino uint64) *inode {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byIno[ino]
}

func (t *table) openIDs() []string {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Sorted(maps.Keys(t.byID))
}

// list also gives the disks that an earlier pager left.
func (t *table) list() ([]string, error) {
	ids := t.openIDs()
	entries, err := os.ReadDir(t.disksDir)
	for _, entry := range entries {
		if validateID(entry.Name()) == nil {
			ids = append(ids, entry.Name())
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

func (t *table) open(spec Spec) error {
	if err := spec.validate(); err != nil {
		return err
	}
	t.changing.Lock()
	defer t.changing.Unlock()
	if t.stopped {
		return ErrNotRunning
	}
	over, err := t.resolve(&spec)
	if err != nil {
		return err
	}
	if n, err := t.find(spec.ID); err == nil {
		survivor := n.disk != nil && n.disk.survivor && n.size == spec.Base.Size
		if n.kind != spec.Kind || !survivor && n.base.image.Digest() != spec.Base.Digest() {
			return errors.New("it is already open with another kind or base: close it first")
		}
		return nil
	}
	if _, err := os.Lstat(filepath.Join(t.disksDir, spec.ID)); err == nil && spec.Kind != Disk {
		return errors.New("an earlier pager left a disk with this ID: close it first")
	}

	n := t.shared[sharing{spec.Base, over}]
	if spec.Kind != Shared || n == nil {
		v, err := t.newVolume(spec, over)
		if err != nil {
			return err
		}
		t.lastIno++
		n = &inode{volume: v, attr: fileAttr(t.lastIno, v)}
	}
	if spec.Kind == Shared {
		t.shared[sharing{spec.Base, over}] = n
	}
	n.names++
	n.idle.Store(false)
	t.mu.Lock()
	t.byID[spec.ID], t.byIno[n.attr.Ino] = n, n
	t.mu.Unlock()
	// A fork's siblings have put the same chunks in the kernel's cache already.
	if n.names == 1 {
		go n.base.prefetch(n.ctx, spec.Prefetch)
	}
	return nil
}

func (t *table) newVolume(spec Spec, over *hold) (v *volume, err error) {
	v = &volume{
		kind: spec.Kind, size: spec.Base.Size, scratchDir: t.disksDir, log: t.log.With("volume", spec.ID),
		dirty: bitmap{}, committing: make(chan struct{}, 1), commits: t.commits,
	}
	v.stalls.log = v.log
	switch spec.Kind {
	case Disk:
		if v.disk, err = openDiskFile(filepath.Join(t.disksDir, spec.ID), spec.Base, spec.Hold); err != nil {
			return nil, err
		}
		v.live, spec.Base = v.disk.overlay, v.disk.base
		v.dirty = v.writtenChunks()
	case Memory, Diff:
		if v.live, err = newScratchOverlay(t.disksDir, v.size); err != nil {
			return nil, err
		}
		// The kernel marks a refused page clean and later drops it, silently undoing the guest's write.
		v.live.held = &held{pages: map[int64][]byte{}, room: t.heldPages}
	}
	v.base = newBase(t.source, spec.Base, &v.stalls)
	v.base.hold = over
	v.ctx, v.cancel = context.WithCancel(context.Background())
	return v, nil
}

func (t *table) close(id string) error {
	if err := validateID(id); err != nil {
		return err
	}
	t.changing.Lock()
	n, _ := t.find(id)
	last, lingers := false, false
	if n != nil {
		n.names--
		last = n.names == 0
		lingers = last && n.kind == Shared && n.fault.Load() == nil && n.base.hold == nil
		t.mu.Lock()
		delete(t.byID, id)
		t.mu.Unlock()
	}
	if lingers {
		t.linger(n, id)
	} else if last {
		t.discard(n)
	}
	err := os.Remove(filepath.Join(t.disksDir, id))
	t.changing.Unlock()
	if last && !lingers {
		n.close() // slow for a large file, whose blocks are freed now
	}
	if !lingers {
		t.forget(id)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// stop ends every volume, and leaves the disks durable for the next pager.
func (t *table) stop() (err error) {
	t.changing.Lock()
	defer t.changing.Unlock()
	t.stopped = true
	for _, s := range t.stays {
		s.timer.Stop()
		s.cancel()
	}
	t.stays = nil
	t.mu.Lock()
	open := t.byID
	t.byID, t.byIno = nil, nil
	t.mu.Unlock()
	for id, n := range open {
		n.cancel()
		if syncErr := n.sync(); syncErr != nil {
			err = errors.Join(err, fmt.Errorf("volume %q: %w", id, syncErr))
		}
		n.close()
	}
	return err
}
