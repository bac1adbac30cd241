package bundle

import (
	"archive/tar"
	"io/fs"
	"path"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// links is a securejoin.VFS.
type links struct{ tree Tree }

func (l links) Lstat(name string) (fs.FileInfo, error) {
	entry, err := l.tree.Lstat(path.Clean(name))
	return entry.FileInfo(), err
}

func (l links) Readlink(name string) (string, error) {
	entry, err := l.tree.Lstat(path.Clean(name))
	return entry.Linkname, err
}

func (p *packer) resolve(name string) (string, error) {
	return securejoin.SecureJoinVFS("/", name, links{p.tree})
}

// match follows no link after the first wildcard, where one could lead round for ever.
func (p *packer) match(source string) ([]string, error) {
	wildcard := strings.IndexAny(source, "*?[")
	if wildcard < 0 {
		return []string{source}, nil
	}
	split := strings.LastIndex(source[:wildcard], "/")
	top, err := p.resolve(source[:split])
	if err != nil {
		return nil, err
	}
	found := []string{top}
	for pattern := range strings.SplitSeq(source[split+1:], "/") {
		dirs := found
		found = nil
		for _, dir := range dirs {
			if entry, err := p.tree.Lstat(dir); err != nil || entry.Typeflag != tar.TypeDir {
				continue
			}
			names, err := p.tree.List(dir)
			if err != nil {
				return nil, err
			}
			for _, name := range names {
				if matches, _ := path.Match(pattern, name); matches { // planning refused a bad pattern
					found = append(found, path.Join(dir, name))
				}
			}
		}
	}
	return found, nil
}
