package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sys/unix"
)

const (
	// DefaultCacheBytes is the default for [Config.CacheBytes].
	DefaultCacheBytes = 10 << 30

	// The cache is trimmed each time a process has written this part of its limit.
	// A trim leaves room for two such parts, since hostd and the pager both write.
	cacheParts = 16
	// The cache takes nothing from the last part of a file system, which VMs' disks need.
	cacheReserve = 1 << 30

	cacheBlock    = 4096
	touchInterval = time.Minute
)

var frameMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

// A cache keeps blobs of a remote store in a directory:
//
//	format           "cairn-cache 1", or 2 once it holds no plaintext
//	no-plaintext     empty: the store is encrypted
//	packs/PACK.pack  a sparse file with some of the pack's blobs, at their own offsets
//
// It has no index, lock or fsync. Every blob is verified as it is read, so a hole,
// a torn write and a flipped bit are all just misses, and processes can share it.
// Whole files are evicted, the least recently used first.
//
// A nil cache is empty and stays so.
type cache struct {
	dir     directory
	limit   int64
	touched *lru.Cache[packID, time.Time]

	sealed atomic.Bool // plaintext is forbidden, even if the directory has been deleted since

	mu        sync.Mutex
	untrimmed int64
}

func openCache(ctx context.Context, path string, limit int64) (*cache, error) {
	dir, err := openDirectory(path, packsPrefix)
	if err != nil {
		return nil, err
	}
	version, err := readFormat(ctx, dir, "cache")
	if err == nil && version == 0 {
		err = dir.put(ctx, formatName, formatText("cache", formatVersion))
	}
	if err != nil {
		return nil, err
	}
	c := &cache{dir: dir, limit: limit, touched: newCache[packID, time.Time](4096)}
	c.trim(0)
	return c, nil
}

// read fills as much of p as is cached, and zeros the rest. It reports whether there may be anything.
func (c *cache) read(at place, p []byte) bool {
	if c == nil {
		return false
	}
	f, err := openFile(c.dir.path(at.pack.name()), unix.O_RDONLY)
	if err != nil {
		return false
	}
	defer f.Close()
	n, _ := f.ReadAt(p, int64(at.offset))
	clear(p[n:])
	if last, _ := c.touched.Get(at.pack); time.Since(last) > touchInterval {
		c.touched.Add(at.pack, time.Now())
		_ = os.Chtimes(f.Name(), time.Time{}, time.Now()) // at worst it is evicted early
	}
	return n > 0
}

// has reports whether a blob seems to be cached, without counting as use.
func (c *cache) has(at place) bool {
	f, err := openFile(c.dir.path(at.pack.name()), unix.O_RDONLY)
	if err != nil {
		return false
	}
	defer f.Close()
	start := make([]byte, len(frameMagic))
	return readFull(f, start, int64(at.offset)) == nil && (bytes.Equal(start, frameMagic) || isSealed(start))
}

// write keeps verified blobs if it can. Its failures only cost misses.
func (c *cache) write(at place, blobs []byte) {
	forbidden := func() bool { return !isSealed(blobs) && c.forbidsPlaintext() }
	if c == nil || len(blobs) == 0 || forbidden() || !c.makeRoom(int64(len(blobs))+2*cacheBlock) {
		return
	}
	path := c.dir.path(at.pack.name())
	f, err := openFile(path, unix.O_WRONLY|unix.O_CREAT)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(c.dir.path(packsPrefix), 0o700) == nil {
		f, err = openFile(path, unix.O_WRONLY|unix.O_CREAT)
	}
	if err == nil {
		_, _ = f.WriteAt(blobs, int64(at.offset))
		f.Close()
	}
	if forbidden() {
		c.drop(at.pack)
	}
}

func (c *cache) drop(id packID) {
	if c != nil {
		_ = os.Remove(c.dir.path(id.name())) // it is seldom there
	}
}

func (c *cache) makeRoom(size int64) bool {
	if size > c.limit/2 {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.untrimmed += size
	if c.untrimmed > c.limit/cacheParts {
		c.trim(size)
		c.untrimmed = 0
	}
	return c.spare() >= size
}

// spare returns the free space above the reserve, which is negative once that is in use.
func (c *cache) spare() int64 {
	var stat unix.Statfs_t
	if unix.Statfs(string(c.dir), &stat) != nil {
		return c.limit
	}
	return int64(stat.Bavail)*stat.Bsize - min(cacheReserve, int64(stat.Blocks)*stat.Bsize/10)
}

// trim evicts until there is room for size bytes, and for what may be written before the next trim.
func (c *cache) trim(size int64) {
	entries, _ := os.ReadDir(c.dir.path(packsPrefix))
	var (
		files []fs.FileInfo
		used  int64
	)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files, used = append(files, info), used+allocated(info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int {
		return cmp.Or(a.ModTime().Compare(b.ModTime()), cmp.Compare(a.Name(), b.Name()))
	})
	room := min(c.limit, used+c.spare())
	for target := room - 2*room/cacheParts - size; used > target && len(files) > 0; files = files[1:] {
		_ = os.Remove(c.dir.path(packsPrefix + files[0].Name())) // the other process may have been first
		used -= allocated(files[0])
	}
}

func allocated(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }
