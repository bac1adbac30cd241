package pager

import (
	"slices"
	"time"
)

// A Shared volume outlives its last name for a while, and the kernel's cache of it
// does too. Forks that follow each other then start as fast as those that overlap.
const (
	maxLingering = 8
	lingerTime   = 5 * time.Minute
)

// A stay is a Shared inode that nobody has open.
type stay struct {
	*inode
	// name is its last. The kernel keeps the inode for as long as it remembers that.
	name  string
	timer *time.Timer
}

// linger needs t.changing, as do the other methods here.
func (t *table) linger(n *inode, name string) {
	s := &stay{inode: n, name: name}
	s.timer = time.AfterFunc(lingerTime, func() {
		t.changing.Lock()
		defer t.changing.Unlock()
		t.evict(s)
	})
	n.idle.Store(true)
	// The inode's earlier stay, if any, has kept its name until now.
	if i := slices.IndexFunc(t.stays, func(old *stay) bool { return old.inode == n }); i >= 0 {
		t.end(i)
	}
	t.stays = append(t.stays, s)
	if len(t.stays) > maxLingering {
		t.evict(t.stays[0])
	}
}

func (t *table) end(i int) {
	s := t.stays[i]
	s.timer.Stop()
	t.stays = slices.Delete(t.stays, i, i+1)
	go t.forget(s.name) // freeing its pages takes a while
}

// evict ends a stay, and its volume unless that has been opened again.
func (t *table) evict(s *stay) {
	i := slices.Index(t.stays, s)
	if i < 0 {
		return
	}
	t.end(i)
	if s.names == 0 {
		t.discard(s.inode)
		s.close()
	}
}

// discard takes an inode that has no name off the mount.
func (t *table) discard(n *inode) {
	if n.kind == Shared {
		delete(t.shared, sharing{n.base.image, n.base.hold})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byIno, n.attr.Ino)
}
