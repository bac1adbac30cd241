package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store/s3test"
)

// A site is one store on the S3 server, and the way to it.
type site struct {
	*s3test.Link
	t      testing.TB
	config Config
}

func newSite(t testing.TB, server *s3test.Server) *site {
	link := server.Link(t)
	return &site{link, t, Config{
		Location: s3test.Location(t.Name()),
		KeyFiles: []string{testKey},
		S3:       S3Config{Endpoint: link.Endpoint, Region: s3test.Region, CredentialsFile: server.CredentialsFile()},
	}}
}

// process opens the store with a cache in dir.
func (s *site) process(dir string) *Store {
	s.t.Helper()
	config := s.config
	config.CacheDir = dir
	opened, err := config.Open(s.t.Context())
	check(s.t, err)
	s.t.Cleanup(func() { opened.Close() })
	return opened
}

func (s *site) host() *Store { return s.process(s.t.TempDir()) }

// requests counts those that do makes.
func (s *site) requests(do func()) int64 {
	before := s.Requests.Load()
	do()
	return s.Requests.Load() - before
}

// rewrite changes a pack in the bucket.
func rewrite(t *testing.T, s *Store, id packID, change func([]byte) []byte) {
	t.Helper()
	data, err := readWhole(t.Context(), s.backend, id.name())
	check(t, err)
	check(t, s.backend.put(t.Context(), id.name(), change(data)))
}

func flipping(r ref) func([]byte) []byte {
	return func(data []byte) []byte {
		data[r.offset+r.length/2] ^= 4
		return data
	}
}

// The server takes seconds to start, so its tests share one.
func TestS3(t *testing.T) {
	server := s3test.Start(t)
	for name, test := range map[string]func(*testing.T, *site){
		"BehavesAsADirectoryDoes":     testBackendsAgree,
		"ReadsRangesOnceForEachHost":  testCacheSparesRequests,
		"CorruptCachedCopyIsReplaced": testCorruptCachedCopy,
		"CacheStaysWithinItsLimit":    testCacheLimit,
		"DamageShowsAndACacheHealsIt": testCacheHeals,
		"AnOutageIsNotDamage":         testOutages,
		"BadSettingsAreExplained":     testBadSettings,
		"PrefetchJoinsRequests":       testPrefetch,
		"KeysCanBeRotated":            testRotation,
		"DeletingNothingSucceeds":     testDeleteAnswers,
		"RewritingTooSoonSucceeds":    testRewriteLimit,
		"ListingsAreSortedObjects":    testListingAnswers,
		"IsConverted":                 testConversion,
		"IsCollected":                 func(t *testing.T, site *site) { testRepeatedCompaction(t, site.host()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newSite(t, server))
		})
	}
}

func testBackendsAgree(t *testing.T, site *site) {
	ctx := t.Context()
	for _, b := range []backend{site.host().backend, open(t, t.TempDir()).backend} {
		check(t, errors.Join(b.put(ctx, "x/ab", []byte("content")), b.put(ctx, "x/aa", nil), b.put(ctx, "x/b", nil), b.remove(ctx, "x/none")))
		objects, err := b.list(ctx, "x/a")
		got := fmt.Sprintln(objects, err)
		for _, n := range []int64{3, 40} {
			tail, size, err := b.tail(ctx, "x/ab", n)
			got += fmt.Sprintln(string(tail), size, err)
		}
		tail, size, err := b.tail(ctx, "x/aa", 40)
		p := make([]byte, 4)
		got += fmt.Sprintln(len(tail), size, err, b.readAt(ctx, "x/ab", p, 2), string(p))
		if want := "[{a 0} {b 7}] <nil>\nent 7 <nil>\ncontent 7 <nil>\n0 0 <nil> <nil> nten\n"; got != want {
			t.Errorf("%T: got\n%swant\n%s", b, got, want)
		}
		for _, offset := range []int64{5, 7, 100} {
			if err := b.readAt(ctx, "x/ab", p, offset); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%T: a read past the end, at %d: %v", b, offset, err)
			}
		}
		check(t, b.remove(ctx, "x/ab"))
		if err := b.readAt(ctx, "x/ab", p, 0); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%T: a read of a removed object: %v", b, err)
		}
	}
}

func testCacheSparesRequests(t *testing.T, site *site) {
	data, written, read := random(1, 4*mib), t.TempDir(), t.TempDir()
	im := put(t, site.process(written), data)
	reader := site.process(read)
	if got := reader.Cached(t.Context(), im); got != 0 {
		t.Errorf("%v of the image is cached on a host that never saw it", got)
	}
	before := site.Bytes.Load()
	_, err := reader.Chunks(t.Context(), im, 0, fanout)
	check(t, err)
	if fetched := site.Bytes.Load() - before; fetched > mib+mib/10 {
		t.Errorf("reading 1 MiB fetched %d bytes", fetched)
	}
	if got := site.process(read).Cached(t.Context(), im); got < 0.1 || got > 0.4 {
		t.Errorf("%v of the image is cached after a quarter was read", got)
	}
	wantContent(t, reader, im, data)

	for _, dir := range []string{written, read} {
		restarted := site.process(dir)
		if n := site.requests(func() {
			if got := restarted.Cached(t.Context(), im); got != 1 {
				t.Errorf("%v of the image is cached, want all", got)
			}
			wantContent(t, restarted, im, data)
		}); n != 0 {
			t.Errorf("a cached image took %d requests", n)
		}
	}
}

func testPrefetch(t *testing.T, site *site) {
	data := random(1, 4*mib)
	im, s, ctx := put(t, site.host(), data), site.process(""), t.Context()
	var arrived atomic.Int64
	count := func(int64) { arrived.Add(1) }
	// Leaves are written in parallel, so whether one request can fetch two of them is chance.
	wanted := []int64{200, 3, 1, 2, 50, 201, 1 << 40}
	_, err := s.resolve(ctx, im, wanted)
	check(t, err)
	if n := site.requests(func() { check(t, s.Prefetch(ctx, im, wanted, count)) }); n != 3 || arrived.Load() != 6 {
		t.Errorf("%d chunks came in %d requests, want 6 in 3", arrived.Load(), n)
	}
	check(t, s.ReadAhead(ctx, im, 0, 16, count))
	got := make([]byte, 16*ChunkSize)
	if n := site.requests(func() {
		check(t, s.Scan(ctx, im, 0, 16, func(i int, chunk []byte) { copy(got[i*ChunkSize:], chunk) }))
	}); n != 0 || !bytes.Equal(got, data[:len(got)]) {
		t.Errorf("the scan made %d requests, or got the wrong content", n)
	}
	if s.chunks.Len() != 6 {
		t.Errorf("%d chunks stay in memory, not the 6 that were prefetched", s.chunks.Len())
	}
}

func testCorruptCachedCopy(t *testing.T, site *site) {
	s, data := site.host(), random(1, mib)
	im := put(t, s, data)
	r := chunkRef(t, s, im, 7)
	cached, err := os.ReadFile(s.cache.dir.path(r.pack.name()))
	check(t, err)
	check(t, os.WriteFile(s.cache.dir.path(r.pack.name()), flipping(r)(cached), 0o600))
	for _, want := range []int64{1, 0} {
		if n := site.requests(func() { wantContent(t, s, im, data) }); n != want {
			t.Errorf("the read took %d requests, want %d", n, want)
		}
	}
	if marks := names(t, s, damagedPrefix); len(marks) > 0 {
		t.Errorf("the store was blamed: %v", marks)
	}
}

func testCacheLimit(t *testing.T, site *site) {
	dir := t.TempDir()
	site.config.CacheBytes = 4 * mib
	processes := []*Store{site.process(dir), site.process(dir)}
	var images []Image
	for i := range 24 {
		images = append(images, put(t, processes[i%2], random(uint64(i), 400<<10)))
		processes[0].cache.touched.Purge()
		wantContent(t, processes[0], images[0], random(0, 400<<10))
		var used int64
		files, _ := filepath.Glob(dir + "/packs/*")
		for _, file := range files {
			info, err := os.Stat(file)
			check(t, err)
			used += allocated(info)
		}
		if used > site.config.CacheBytes {
			t.Fatalf("the cache holds %d bytes", used)
		}
	}
	for i, want := range map[int]float64{0: 1, 1: 0, 23: 1} {
		if got := processes[0].Cached(t.Context(), images[i]); got != want {
			t.Errorf("%v of image %d is cached, want %v", got, i, want)
		}
	}
	wantContent(t, processes[0], images[1], random(1, 400<<10))
}

func testCacheHeals(t *testing.T, site *site) {
	for seed, kind := range []error{ErrCorrupt, ErrMissing} {
		writer, data := site.host(), compressible(uint64(seed), 2*mib)
		im := put(t, writer, data)
		r := chunkRef(t, writer, im, 70)
		if errors.Is(kind, ErrCorrupt) {
			rewrite(t, writer, r.pack, flipping(r))
		} else {
			check(t, writer.backend.remove(t.Context(), r.pack.name()))
		}
		other := site.host()
		_, err := other.ReadAll(t.Context(), im)
		wantDamage(t, err, kind, r.pack)
		wantDamage(t, other.Check(t.Context(), im), kind, r.pack)
		wantDamage(t, other.Verify(t.Context(), im), kind, r.pack)

		check(t, writer.Check(t.Context(), im))
		wantContent(t, site.process(""), im, data)
		check(t, other.Verify(t.Context(), im))
	}
}

func testOutages(t *testing.T, site *site) {
	data := random(1, mib)
	im := put(t, site.host(), data)
	patient, impatient := site.host(), site.process("")
	// Only requests that are never answered meet the short time-out.
	site.config.S3.Timeout = 100 * time.Millisecond
	hasty, err := openBucket(site.config.Location, site.config.S3)
	check(t, err)
	impatient.backend = hasty
	for fault, s := range map[s3test.Fault]*Store{s3test.Down: patient, s3test.CutShort: patient, s3test.Stalled: impatient} {
		site.Set(fault)
		if _, err := s.ReadAll(t.Context(), im); !errors.Is(err, errUnreachable) || IsDamage(err) {
			t.Errorf("fault %d: %v", fault, err)
		}
	}
	site.Set(s3test.Down)
	if _, err := patient.Put(t.Context(), bytes.NewReader(data)); !errors.Is(err, errUnreachable) {
		t.Errorf("a write to a store that is down: %v", err)
	}
	site.Set(s3test.Sound)
	wantContent(t, patient, im, data)
}

func testBadSettings(t *testing.T, site *site) {
	const secret = "hunter2"
	garbled := filepath.Join(t.TempDir(), "credentials")
	check(t, os.WriteFile(garbled, []byte("[default]\n"+secret+"\n"), 0o600))
	for want, change := range map[string]func(*Config){
		"NoSuchBucket":             func(c *Config) { c.Location = "s3://absent/x" },
		"not a bucket's name":      func(c *Config) { c.Location = "s3:///x" },
		"s3://BUCKET/PREFIX":       func(c *Config) { c.Location = "gs://cairn/x" },
		"take no credentials":      func(c *Config) { c.Location = "s3://me:" + secret + "@cairn/x" },
		"is not a URL":             func(c *Config) { c.S3.Endpoint = "127.0.0.1:1" },
		"SignatureDoesNotMatch":    func(c *Config) { c.S3.Keys = Keys{ID: s3test.AccessKey, Secret: secret} },
		"half of its access key":   func(c *Config) { c.S3.Keys = Keys{Secret: secret} },
		"it has no credentials":    func(c *Config) { c.S3.CredentialsFile = "" },
		"gives no credentials":     func(c *Config) { c.S3.CredentialsFile = garbled },
		"holds no PEM certificate": func(c *Config) { c.S3.CACert = garbled },
	} {
		config := site.config
		change(&config)
		if _, err := config.Open(t.Context()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
}

func testRotation(t *testing.T, site *site) {
	path := filepath.Join(t.TempDir(), "credentials")
	good, bad := Keys{ID: s3test.AccessKey, Secret: s3test.SecretKey}, Keys{ID: s3test.AccessKey, Secret: "revoked"}
	check(t, good.Save(path))
	site.config.S3.CredentialsFile = path
	s := site.host()
	check(t, bad.Save(path))
	if err := s.Ping(t.Context()); err == nil || IsDamage(err) {
		t.Errorf("with the wrong key: %v", err)
	}
	check(t, good.Save(path))
	check(t, s.Ping(t.Context()))
}
