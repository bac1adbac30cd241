// Package bundle picks the files that a COPY takes, from a context or from a
// stage's disk, and packs them for the guest that will place them.
//
// A bundle is a tar. A source that is a directory gives "." and all that is under
// it. Any other gives one entry, which IsLone. Links are resolved in the Tree
// alone, so no source can lead out of it.
package bundle

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
)

const loneRecord = "CAIRN.lone"

// IsLone reports whether an entry is a source by itself, which can take the destination's name.
func IsLone(h *tar.Header) bool { return h.PAXRecords[loneRecord] != "" }

// Destination says where a bundle goes, and how.
type Destination struct {
	Path string
	// IsDir makes Path a directory, even for a lone file.
	IsDir bool
	// Owner and Mode, if set, replace each file's own.
	Owner string
	Mode  *int64
	// Unpack replaces a lone file that is a tar with what it holds.
	Unpack bool
}

// File is a heredoc.
type File struct{ Name, Content string }

// A Tree has files. Its names are absolute and clean, with no link before the last element.
type Tree interface {
	Lstat(name string) (Entry, error)
	// List returns the names in a directory, in order.
	List(dir string) ([]string, error)
	Open(name string) (io.ReadCloser, error)
}

// Entry describes a file.
type Entry struct {
	tar.Header
	// Inode is set for a file that has several names.
	Inode uint64
}

// Pack writes a bundle of sources, which are absolute and may have wildcards, and then of inline.
func Pack(w io.Writer, tree Tree, sources []string, inline []File) error {
	p := &packer{tree: tree, out: tar.NewWriter(w)}
	for _, source := range sources {
		names, err := p.match(source)
		for _, name := range names {
			if err == nil {
				err = p.addSource(name)
			}
		}
		if err != nil {
			return err
		}
	}
	for _, file := range inline {
		header := &tar.Header{Name: file.Name, Mode: 0o644, Size: int64(len(file.Content)), PAXRecords: map[string]string{loneRecord: "1"}}
		if err := p.out.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.WriteString(p.out, file.Content); err != nil {
			return err
		}
	}
	return p.out.Close()
}

type packer struct {
	tree Tree
	out  *tar.Writer
	// linked has the first name of each of the present source's inodes.
	linked map[uint64]string
}

func (p *packer) addSource(name string) error {
	resolved, err := p.resolve(name)
	if err != nil {
		return err
	}
	entry, err := p.tree.Lstat(resolved)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%.200q: %w", name, fs.ErrNotExist)
	} else if err != nil {
		return err
	}
	p.linked = map[uint64]string{}
	if entry.Typeflag == tar.TypeDir {
		return p.add(resolved, ".", entry)
	}
	if entry.PAXRecords == nil {
		entry.PAXRecords = map[string]string{}
	}
	entry.PAXRecords[loneRecord] = "1"
	return p.add(resolved, path.Base(name), entry)
}

func (p *packer) add(name, as string, entry Entry) error {
	entry.Name = as
	if first, seen := p.linked[entry.Inode]; seen {
		entry.Typeflag, entry.Linkname, entry.Size = tar.TypeLink, first, 0
	} else if entry.Inode != 0 {
		p.linked[entry.Inode] = as
	}
	if err := p.out.WriteHeader(&entry.Header); err != nil {
		return fmt.Errorf("%.200q: %w", name, err)
	}
	switch entry.Typeflag {
	case tar.TypeDir:
		return p.addChildren(name, as)
	case tar.TypeReg:
		content, err := p.tree.Open(name)
		if err != nil {
			return err
		}
		defer content.Close()
		_, err = io.Copy(p.out, content)
		return err
	}
	return nil
}

func (p *packer) addChildren(dir, as string) error {
	children, err := p.tree.List(dir)
	if err != nil {
		return err
	}
	for _, child := range children {
		entry, err := p.tree.Lstat(path.Join(dir, child))
		if err == nil {
			err = p.add(path.Join(dir, child), path.Join(as, child), entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
