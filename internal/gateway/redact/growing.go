package redact

import (
	"bytes"
	"io"
	"slices"
	"sync"
)

// maxGrowing has room for the spellings of many secrets. Beyond it the least recent is dropped.
const maxGrowing = 64

// Growing is for a stream that answers later requests, each with secrets of its own.
// It is safe for concurrent use.
type Growing struct {
	mu      sync.Mutex
	secrets Secrets
}

// Add holds for whatever arrives from now on, even during a Read that has begun.
func (g *Growing) Add(more Secrets) {
	g.mu.Lock()
	defer g.mu.Unlock()
	all := append(slices.DeleteFunc(slices.Clone(g.secrets), more.has), more...)
	g.secrets = all[max(0, len(all)-maxGrowing):]
}

func (s Secrets) has(n *needle) bool {
	return slices.ContainsFunc(s, func(other *needle) bool { return bytes.Equal(other.text, n.text) })
}

// Reader is as for Secrets.
func (g *Growing) Reader(r io.Reader) io.Reader {
	screening := &reader{}
	screening.from = updating{r, g, screening}
	return screening
}

// updating gives a reader the latest secrets, just before it screens what has arrived.
type updating struct {
	from    io.Reader
	growing *Growing
	reader  *reader
}

func (u updating) Read(p []byte) (int, error) {
	n, err := u.from.Read(p)
	u.growing.mu.Lock()
	defer u.growing.mu.Unlock()
	u.reader.secrets = u.growing.secrets
	return n, err
}
