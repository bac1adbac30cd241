package main

import (
	"context"
	"encoding/xml"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	bucketName = "bench"
	roundTrip  = 20 * time.Millisecond
)

// bucket shows a directory over as much of S3's protocol as the store uses, at
// a distance. A full server would take the cores that are being measured, as a
// remote one does not.
type bucket struct {
	*httptest.Server
	root *os.Root
	// bytesPerSecond is shared by all connections. 0 is no limit.
	bytesPerSecond  atomic.Int64
	requests, bytes atomic.Int64

	mu        sync.Mutex
	busyUntil time.Time
}

type connectedKey struct{}

func serveBucket(s *scope, dir string) *bucket {
	b := &bucket{root: must(os.OpenRoot(dir))}
	b.Server = httptest.NewUnstartedServer(b)
	b.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, connectedKey{}, time.Now().Add(roundTrip))
	}
	b.Start()
	s.Cleanup(func() { b.Close(); b.root.Close() })
	return b
}

// ServeHTTP takes a round trip for each request, and one more for a new connection.
func (b *bucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	time.Sleep(max(0, time.Until(r.Context().Value(connectedKey{}).(time.Time))) + roundTrip)
	b.requests.Add(1)
	var err error
	switch name := strings.Trim(strings.TrimPrefix(r.URL.Path, "/"+bucketName), "/"); {
	case name == "":
		err = b.list(w, r.FormValue("prefix"))
	case r.Method == http.MethodPut:
		err = b.put(name, r.Body)
	case r.Method == http.MethodDelete:
		_ = b.root.Remove(name) // S3 does not mind if it is gone
		w.WriteHeader(http.StatusNoContent)
	default:
		file, err := b.root.Open(name)
		if err != nil {
			http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
			return
		}
		defer file.Close()
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(paced{w, b}, r, "", must(file.Stat()).ModTime(), file)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (b *bucket) put(name string, body io.Reader) error {
	data, err := io.ReadAll(body)
	b.carry(len(data))
	if err == nil {
		err = b.root.MkdirAll(path.Dir(name), 0o700)
	}
	if err != nil {
		return err
	}
	return b.root.WriteFile(name, data, 0o600)
}

func (b *bucket) list(w io.Writer, prefix string) error {
	type object struct {
		Key          string
		Size         int64
		LastModified time.Time
	}
	var listing struct {
		XMLName  xml.Name `xml:"ListBucketResult"`
		Contents []object
	}
	err := fs.WalkDir(b.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !strings.HasPrefix(name, prefix) {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			listing.Contents = append(listing.Contents, object{name, info.Size(), info.ModTime().UTC()})
		}
		return err
	})
	if err != nil {
		return err
	}
	return xml.NewEncoder(w).Encode(listing)
}

// paced holds each write until the link would have carried it.
type paced struct {
	http.ResponseWriter
	b *bucket
}

func (p paced) Write(data []byte) (int, error) {
	p.b.bytes.Add(int64(len(data)))
	p.b.carry(len(data))
	return p.ResponseWriter.Write(data)
}

// carry waits for as long as the link takes over that many bytes.
func (b *bucket) carry(bytes int) {
	if rate := b.bytesPerSecond.Load(); rate > 0 {
		// A sleep that overruns must not cost the link its capacity.
		const catchUp = 5 * time.Millisecond
		b.mu.Lock()
		if idle := time.Now().Add(-catchUp); b.busyUntil.Before(idle) {
			b.busyUntil = idle
		}
		b.busyUntil = b.busyUntil.Add(time.Duration(bytes) * time.Second / time.Duration(rate))
		due := b.busyUntil
		b.mu.Unlock()
		time.Sleep(time.Until(due))
	}
}
