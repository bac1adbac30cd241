package bundle

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const (
	// maxIndex bounds the memory that lists a context's files. Each costs nodeBytes and its names.
	maxIndex  = 128 << 20
	nodeBytes = 192
	maxName   = 4096
)

// Context is a Tree that is read straight from a tar, and never unpacked on the
// host. All its files belong to root and have no time.
type Context struct {
	ctx     context.Context
	archive io.ReaderAt
	nodes   map[string]*node
	cost    int
}

type node struct {
	kind               byte
	mode, offset, size int64
	target             string
	children           []string
}

// OpenContext lists a plain tar, which may have no bytes. The result works until ctx ends.
func OpenContext(ctx context.Context, archive *io.SectionReader) (*Context, error) {
	c := &Context{ctx: ctx, archive: archive, nodes: map[string]*node{"/": {kind: tar.TypeDir, mode: 0o755}}}
	for entries := tar.NewReader(archive); ; {
		h, err := entries.Next()
		// A failure of the store may wrap io.EOF, and must not pass for the end.
		if err == io.EOF { //nolint:errorlint // only the bare error is the end
			break
		} else if err != nil {
			return nil, fmt.Errorf("the context cannot be read as a plain tar: %w", err)
		}
		if !slices.Contains([]byte{tar.TypeReg, tar.TypeDir, tar.TypeSymlink}, h.Typeflag) || max(len(h.Name), len(h.Linkname)) > maxName {
			return nil, fmt.Errorf("the context's %.200q is not a file, a directory or a symbolic link, with a name of at most %d bytes", h.Name, maxName)
		}
		offset, err := archive.Seek(0, io.SeekCurrent)
		if err != nil {
			return nil, err
		}
		if name := path.Join("/", h.Name); name != "/" {
			n := c.node(name)
			// The header's own strings could keep all its records in memory.
			n.kind, n.mode, n.offset, n.size, n.target = h.Typeflag, h.Mode&0o7777, offset, h.Size, strings.Clone(h.Linkname)
			c.cost += len(n.target)
		}
		if c.cost > maxIndex {
			return nil, fmt.Errorf("the context has too many files, over %d: leave some out with .dockerignore", len(c.nodes)-1)
		}
	}
	for _, n := range c.nodes {
		slices.Sort(n.children)
	}
	return c, nil
}

// node makes a name and those above it directories, unless they are known.
func (c *Context) node(name string) *node {
	if c.nodes[name] == nil {
		parent := c.node(path.Dir(name))
		parent.children = append(parent.children, path.Base(name))
		c.nodes[name] = &node{kind: tar.TypeDir, mode: 0o755}
		c.cost += nodeBytes + len(name)
	}
	return c.nodes[name]
}

func (c *Context) find(name string) (*node, error) {
	if c.ctx.Err() != nil {
		return nil, context.Cause(c.ctx)
	}
	if c.nodes[name] == nil {
		return nil, fs.ErrNotExist
	}
	return c.nodes[name], nil
}

// Lstat implements Tree.
func (c *Context) Lstat(name string) (Entry, error) {
	n, err := c.find(name)
	if err != nil {
		return Entry{}, err
	}
	return Entry{Header: tar.Header{Typeflag: n.kind, Mode: n.mode, Size: n.size, Linkname: n.target}}, nil
}

// List implements Tree.
func (c *Context) List(dir string) ([]string, error) {
	n, err := c.find(dir)
	if err != nil {
		return nil, err
	}
	return n.children, nil
}

// Open implements Tree.
func (c *Context) Open(name string) (io.ReadCloser, error) {
	n, err := c.find(name)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(io.NewSectionReader(c.archive, n.offset, n.size)), nil
}
