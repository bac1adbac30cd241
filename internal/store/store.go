// Package store keeps immutable images as trees of hashed, compressed chunks.
//
// An image is cut into chunks of [ChunkSize] bytes, the last padded with zeros.
// A tree of nodes lists them, and leaves out whatever is all zeros. Chunks and
// nodes are blobs, and blobs are grouped into packs. A reference to a blob gives
// both its hash and the place where it was written, so reading needs no index of
// the store: neither its cost nor the heap grows with the number of images. The
// place is only a hint. When the blob is not there, a reader finds another copy
// by hash, which is how a blob can move without its images changing.
//
// A store holds these objects. Each is written once, whole, under a name that
// needs no coordination, so any number of processes can write at once.
//
//	format               "cairn-store 1"
//	packs/PACK.pack      blobs and their index
//	damaged/PACK.OFFSET  empty: that blob failed verification
//	copies/PACK.OTHER    empty: OTHER holds copies of blobs from PACK
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
)

// ChunkSize is the unit of hashing, compression and fetching. It is part of the format.
const ChunkSize = 16 << 10

const formatVersion = 1

// Errors that waiting will not cure. Any other failure may pass.
var (
	// ErrMissing reports a pack that is gone, with no other copy of what was needed from it.
	ErrMissing = errors.New("missing from the store")
	// ErrCorrupt reports stored bytes that fail verification, with no other copy.
	ErrCorrupt = errors.New("corrupt")
	// ErrNewerFormat reports data that a later release wrote.
	ErrNewerFormat = errors.New("written by a newer release of Cairn: upgrade this host")
)

// IsDamage reports whether err wraps [ErrMissing] or [ErrCorrupt].
func IsDamage(err error) bool {
	return errors.Is(err, ErrMissing) || errors.Is(err, ErrCorrupt)
}

func newerFormat(what string, version int) error {
	return fmt.Errorf("%s format %d was %w", what, version, ErrNewerFormat)
}

// A Store is safe for concurrent use, also beside other processes that have it
// open. All its caches are bounded.
type Store struct {
	dir       directory
	chunkSize int64 // ChunkSize, except in the benchmark that chooses it

	nodes      *lru.Cache[ref, *node]
	written    *lru.Cache[hash, ref] // durable blobs, to deduplicate against
	leafPacks  *lru.Cache[ref, []packID]
	innerPacks *lru.Cache[ref, []packID]
	indexes    *lru.Cache[packID, packIndex]
	heirs      *lru.Cache[packID, []packID] // where copies of a pack's blobs were found
	searched   *lru.Cache[ref, hash]        // the list of packs in which a search failed
	unrecorded *lru.Cache[place, struct{}]  // damage that could not be written down

	chunksMu sync.Mutex // makes finding or claiming an entry one step
	chunks   *lru.Cache[hash, *fetch]
	counts   CacheCounts // guarded by chunksMu
}

// Open opens the store in the directory location, creating it if need be.
func Open(location string) (*Store, error) {
	if location == "" || strings.Contains(location, "://") {
		return nil, fmt.Errorf("store %q: give the path of a directory", location)
	}
	dir, err := openDirectory(location)
	if err == nil {
		err = checkFormat(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("store %q: %w", location, err)
	}
	return &Store{
		dir:        dir,
		chunkSize:  ChunkSize,
		nodes:      newCache[ref, *node](4096),
		written:    newCache[hash, ref](128 << 10),
		leafPacks:  newCache[ref, []packID](32 << 10),
		innerPacks: newCache[ref, []packID](4096),
		indexes:    newCache[packID, packIndex](64),
		heirs:      newCache[packID, []packID](4096),
		searched:   newCache[ref, hash](1024),
		unrecorded: newCache[place, struct{}](1024),
		chunks:     newCache[hash, *fetch](cacheBytes / ChunkSize),
	}, nil
}

// Close releases the store's largest caches. Everything written is already durable.
func (s *Store) Close() error {
	s.chunks.Purge()
	s.nodes.Purge()
	s.written.Purge()
	return nil
}

func checkFormat(dir directory) error {
	const layout = "cairn-store %d\n"
	ctx := context.Background()
	text, _, err := dir.tail(ctx, formatName, 64)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errUnreachable) {
		return dir.put(ctx, formatName, fmt.Appendf(nil, layout, formatVersion))
	}
	if err != nil {
		return err
	}
	var version int
	if _, err := fmt.Sscanf(string(text), layout, &version); err != nil {
		return fmt.Errorf("its %q file is not Cairn's: choose another directory", formatName)
	}
	if version > formatVersion {
		return newerFormat("store", version)
	}
	return nil
}

func newCache[K comparable, V any](entries int) *lru.Cache[K, V] {
	return must(lru.New[K, V](entries))
}

// must is for constructors that fail only on invalid constants.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// CacheCounts is how often a chunk that was asked for was in memory.
type CacheCounts struct {
	Hits   int64 `json:"hits"`
	Misses int64 `json:"misses"`
}

// Cache returns the counts since the store was opened.
func (s *Store) Cache() CacheCounts {
	s.chunksMu.Lock()
	defer s.chunksMu.Unlock()
	return s.counts
}

// Ping fails if the store cannot be reached.
func (s *Store) Ping(ctx context.Context) error {
	return s.dir.readAt(ctx, formatName, make([]byte, 1), 0)
}
