package step

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile/bundle"
)

// placer puts a bundle's files at their destination.
type placer struct {
	bundle.Destination
	// owner is nil if the files keep their own.
	owner *Owner
	// renamed is true once a lone file has become the destination.
	renamed bool
}

func newPlacer(to bundle.Destination, lookUp func(string) (Owner, error)) (_ *placer, err error) {
	p := &placer{Destination: to}
	if to.Owner != "" {
		owner, err := lookUp(to.Owner)
		if err != nil {
			return nil, err
		}
		p.owner = &owner
	}
	// The kernel would not follow a link to what is not there yet.
	p.Path, err = securejoin.SecureJoin("/", to.Path)
	return p, err
}

func (p *placer) place(archive io.Reader) error {
	return eachEntry(archive, func(h *tar.Header, content io.Reader) error {
		if p.renamed {
			return fmt.Errorf("several sources cannot all become %q: end the destination with a slash", p.Path)
		}
		if !bundle.IsLone(h) {
			return p.addUnder(h, content)
		}
		if p.Unpack {
			opened, isTar, err := openTar(content)
			if err != nil {
				return err
			}
			if isTar {
				return eachEntry(opened, p.addUnder)
			}
			content = opened
		}
		if p.IsDir || isDir(p.Path) {
			return p.addUnder(h, content)
		}
		p.renamed = true
		return p.add(p.Path, h, content)
	})
}

func eachEntry(archive io.Reader, visit func(*tar.Header, io.Reader) error) error {
	for entries := tar.NewReader(archive); ; {
		h, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(h, entries); err != nil {
			return fmt.Errorf("%q: %w", h.Name, err)
		}
	}
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

// under keeps a name with ".." below the destination.
func (p *placer) under(name string) string { return path.Join(p.Path, path.Join("/", name)) }

func (p *placer) addUnder(h *tar.Header, content io.Reader) error {
	if target := p.under(h.Name); target != p.Path && h.Typeflag != tar.TypeXGlobalHeader {
		return p.add(target, h, content)
	}
	return p.makeDirs(p.Path)
}

func (p *placer) makeDirs(dir string) error {
	if isDir(dir) {
		return nil
	}
	if err := p.makeDirs(path.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil || p.owner == nil {
		return err
	}
	return os.Chown(dir, p.owner.UID, p.owner.GID)
}

// add replaces what is at target, except that two directories merge.
func (p *placer) add(target string, h *tar.Header, content io.Reader) error {
	if err := p.makeDirs(path.Dir(target)); err != nil {
		return err
	}
	old, err := os.Lstat(target)
	switch {
	case err != nil:
	case old.IsDir() && h.Typeflag == tar.TypeDir:
		return p.setAttributes(target, h)
	case old.IsDir():
		return fmt.Errorf("it cannot replace the directory %q", target)
	case h.Typeflag == tar.TypeDir && isDir(target):
		return nil // a link, such as /bin to usr/bin
	default:
		// Cairn mounts its own file over one that is busy, such as /etc/hosts.
		if err := os.Remove(target); errors.Is(err, unix.EBUSY) {
			return nil
		} else if err != nil {
			return err
		}
	}
	if h.Typeflag == tar.TypeLink {
		return os.Link(p.under(h.Linkname), target)
	}
	if err := create(target, h, content); err != nil {
		return err
	}
	return p.setAttributes(target, h)
}
