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
//	format               "cairn-store 1", or 2 once it is encrypted
//	keys/KEY.WRAPPER.a   a data key, sealed by a wrapping key; .b is a second copy
//	keys/KEY.retired     empty: nothing that is needed is under KEY; zeros stand for plaintext
//	packs/PACK.pack      blobs and their index
//	damaged/PACK.OFFSET  empty: that blob failed verification
//	copies/PACK.OTHER    empty, a link: OTHER holds copies of blobs from PACK
//	condemned/PACK.ID    empty: the [Collection] with that ID may delete PACK
//	clusters/NAME        empty: a cluster's claim to the store
package store

import (
	"cmp"
	"context"
	"crypto/cipher"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"
)

// ChunkSize is the unit of hashing, compression and fetching. It is part of the format.
const ChunkSize = 16 << 10

// Errors that waiting will not cure. Any other failure may pass.
var (
	// ErrMissing reports a pack that is gone, with no other copy of what was needed from it.
	ErrMissing = errors.New("missing from the store")
	// ErrCorrupt reports stored bytes that fail verification, with no other copy.
	ErrCorrupt = errors.New("corrupt")
	// ErrNewerFormat reports data that a later release wrote.
	ErrNewerFormat = errors.New("written by a newer release of Cairn: upgrade this host")
	// ErrKey reports a key that is missing or wrong. It says nothing against the data.
	ErrKey = errors.New("a key of the store is unavailable")
)

// IsDamage reports whether err wraps [ErrMissing] or [ErrCorrupt].
func IsDamage(err error) bool {
	return errors.Is(err, ErrMissing) || errors.Is(err, ErrCorrupt)
}

// IsOutage reports whether err is a failure that waiting may cure.
func IsOutage(err error) bool {
	return err != nil && !IsDamage(err) && !errors.Is(err, ErrNewerFormat) && !errors.Is(err, ErrKey)
}

func newerFormat(what string, version int) error {
	return fmt.Errorf("%s format %d was %w", what, version, ErrNewerFormat)
}

// A Store is safe for concurrent use, also beside other processes that have it
// open. All its caches are bounded.
type Store struct {
	backend   backend
	remote    bool // each request costs a round trip
	cache     *cache
	chunkSize int64 // ChunkSize, except in the benchmark that chooses it

	encrypted atomic.Bool // false may be out of date
	keys      keychain
	ciphers   *lru.Cache[packKey, cipher.AEAD]

	nodes      *lru.Cache[ref, *node]
	written    *lru.Cache[hash, ref] // durable blobs, to deduplicate against
	leafPacks  *lru.Cache[ref, []packID]
	innerPacks *lru.Cache[ref, []packID]
	indexes    *lru.Cache[packID, packIndex]
	estates    *lru.Cache[packID, estate]
	searched   *lru.Cache[ref, hash]       // the list of packs in which a search failed
	unrecorded *lru.Cache[place, struct{}] // damage that could not be written down

	chunksMu     sync.Mutex // makes finding or claiming an entry one step
	chunks       *lru.Cache[hash, *fetch]
	hits, misses atomic.Int64
	ahead        *semaphore.Weighted

	packsInFlight *semaphore.Weighted
}

// Config says where a store is. Its JSON holds no secret.
type Config struct {
	// Location is a directory, which is created if need be, or s3://BUCKET/PREFIX.
	Location string `json:"location"`
	// KeyFiles hold the wrapping keys, of which the first wraps new data keys. With none, a new store is not encrypted.
	KeyFiles []string `json:"key_files,omitempty"`
	// The other fields are for S3.
	S3 S3Config `json:"s3,omitzero"`
	// CacheDir, if set, keeps up to CacheBytes of what was read and written. Processes can share it.
	CacheDir   string `json:"cache_dir,omitempty"`
	CacheBytes int64  `json:"cache_bytes,omitempty"`
}

// IsRemote reports whether a location is a URL rather than a directory.
func IsRemote(location string) bool { return strings.Contains(location, "://") }

// Open opens the store in a directory, creating it if need be.
func Open(dir string, keyFiles ...string) (*Store, error) {
	return Config{Location: dir, KeyFiles: keyFiles}.Open(context.Background())
}

// Open opens the store, and starts a new one if the location is empty.
func (c Config) Open(ctx context.Context) (*Store, error) {
	s, err := c.OpenUnchecked(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.CheckKeys(ctx); err != nil {
		return nil, fmt.Errorf("store %q: %w", c.Location, err)
	}
	return s, nil
}

// OpenUnchecked is Open without [Store.CheckKeys].
func (c Config) OpenUnchecked(ctx context.Context) (*Store, error) {
	if IsRemote(c.Location) && strings.ContainsAny(c.Location+c.S3.Endpoint, "@?") {
		// It may hold a secret, so it is not quoted.
		return nil, errors.New("the store's URL and endpoint take no credentials and no query: see `hostd serve --help` for the --store flags")
	}
	s := newStore()
	var err error
	switch {
	case strings.HasPrefix(c.Location, s3Scheme):
		s.remote = true
		s.backend, err = openBucket(c.Location, c.S3)
	case c.Location == "" || IsRemote(c.Location):
		err = errors.New("give the path of a directory, or s3://BUCKET/PREFIX")
	default:
		s.backend, err = openDirectory(c.Location, packsPrefix, condemnedPrefix, damagedPrefix, copiesPrefix, keysPrefix)
	}
	if err == nil {
		err = s.AddWrappingKeys(c.KeyFiles)
	}
	if err == nil {
		err = s.start(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("store %q: %w", c.Location, err)
	}
	if s.remote && c.CacheDir != "" {
		if s.cache, err = openCache(ctx, c.CacheDir, cmp.Or(c.CacheBytes, DefaultCacheBytes)); err != nil {
			return nil, fmt.Errorf("cache %q, which is safe to delete: %w", c.CacheDir, err)
		}
	}
	if s.encrypted.Load() {
		if err := s.cache.dropPlaintext(ctx); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func newStore() *Store {
	return &Store{
		ahead:      semaphore.NewWeighted(aheadBytes),
		chunkSize:  ChunkSize,
		keys:       keychain{data: map[keyID]*dataKey{}},
		ciphers:    newCache[packKey, cipher.AEAD](1024),
		nodes:      newCache[ref, *node](4096),
		written:    newCache[hash, ref](128 << 10),
		leafPacks:  newCache[ref, []packID](32 << 10),
		innerPacks: newCache[ref, []packID](4096),
		indexes:    newCache[packID, packIndex](128),
		estates:    newCache[packID, estate](4096),
		searched:   newCache[ref, hash](1024),
		unrecorded: newCache[place, struct{}](1024),
		chunks:     newCache[hash, *fetch](cacheBytes / ChunkSize),

		packsInFlight: semaphore.NewWeighted(maxPacksInFlight),
	}
}

// Close releases the store's largest caches. Everything written is already durable.
func (s *Store) Close() error {
	s.chunks.Purge()
	s.nodes.Purge()
	s.written.Purge()
	if b, ok := s.backend.(*bucket); ok {
		b.transport.CloseIdleConnections()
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

// Ping fails if the store cannot be reached.
func (s *Store) Ping(ctx context.Context) error {
	return s.backend.readAt(ctx, formatName, make([]byte, 1), 0)
}
