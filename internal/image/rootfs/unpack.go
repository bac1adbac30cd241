package rootfs

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	securejoin "github.com/cyphar/filepath-securejoin"
	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/space"
)

// entryCost is charged for each entry, so that empty files count against the limit too.
const entryCost = 1024

// unpacker writes tar entries under a root that nothing else is changing.
//
// Its safety rests on one rule: an entry's directory is resolved inside the
// root, and its last element is never followed.
type unpacker struct {
	root string
	// disk and written are in bytes.
	disk, written int64
	layer         *layerPaths
	programs      census
	buffer        []byte
}

func newUnpacker(root string, disk int64) (*unpacker, error) {
	u := &unpacker{root: root, disk: disk, buffer: make([]byte, 64*blockSize)}
	return u, makeImpliedDir(root)
}

// charge stops an image from filling the host. Later layers may delete much of
// what earlier ones hold, so the limit is well above the disk's size.
func (u *unpacker) charge(bytes int) error {
	u.written += int64(bytes)
	if u.written > 2*u.disk+256*mib {
		return fmt.Errorf("a disk of %d MiB is too small for the image, which unpacks to more than %d MiB: raise disk_mib", u.disk/mib, u.written/mib)
	}
	return space.Measure(u.root).Check(int64(bytes))
}

// locate returns where name is on the host. No element but the last is a link.
func (u *unpacker) locate(name string) (string, error) {
	relative := path.Clean(strings.TrimLeft(name, "/"))
	if !filepath.IsLocal(relative) {
		return "", fmt.Errorf("%.200q leads out of the image", name)
	}
	dir, err := securejoin.SecureJoin(u.root, path.Dir(relative))
	return filepath.Join(dir, path.Base(relative)), err
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	target, err := u.locate(header.Name)
	switch {
	case err != nil:
		return err
	case target == u.root && header.Typeflag == tar.TypeDir:
		return nil // the disk's root is always root's, with mode 0755
	case target == u.root:
		return errors.New("the root must be a directory")
	}
	if err := errors.Join(u.charge(entryCost), u.makeDirs(filepath.Dir(target))); err != nil {
		return err
	}
	u.layer.note(u.root, target)
	return keepingTimes(filepath.Dir(target), func() error {
		if header.Typeflag == tar.TypeLink {
			return u.link(header.Linkname, target)
		}
		if err := u.create(header, content, target); err != nil {
			return err
		}
		return setAttributes(target, header)
	})
}

// makeDirs makes the directories that an archive implies without listing them.
func (u *unpacker) makeDirs(dir string) error {
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%.200q is not a directory", strings.TrimPrefix(dir, u.root))
	} else if err == nil || dir == u.root {
		return err
	}
	if err := errors.Join(u.charge(blockSize), u.makeDirs(filepath.Dir(dir))); err != nil {
		return err
	}
	return keepingTimes(filepath.Dir(dir), func() error { return makeImpliedDir(dir) })
}

func makeImpliedDir(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	return setAttributes(dir, &tar.Header{Typeflag: tar.TypeDir, Mode: 0o755, ModTime: time.Unix(0, 0)})
}

func (u *unpacker) link(name, target string) error {
	source, err := u.locate(name)
	if err != nil || source == target {
		return err
	}
	if info, err := os.Lstat(source); err != nil || info.IsDir() {
		return fmt.Errorf("it is a hard link to %.200q, which is not a file that came before it", name)
	}
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	return unix.Linkat(unix.AT_FDCWD, source, unix.AT_FDCWD, target, 0)
}

// create replaces whatever is at target, except that two directories merge.
func (u *unpacker) create(header *tar.Header, content io.Reader, target string) error {
	if old, err := os.Lstat(target); err == nil {
		if old.IsDir() && header.Typeflag == tar.TypeDir {
			return nil
		}
		if err := os.RemoveAll(target); err != nil {
			return err
		}
	}
	node := func(kind uint32) error {
		return unix.Mknod(target, kind, int(unix.Mkdev(uint32(header.Devmajor), uint32(header.Devminor))))
	}
	switch header.Typeflag {
	case tar.TypeReg, tar.TypeGNUSparse, tar.TypeCont:
		return u.writeFile(header, content, target)
	case tar.TypeDir:
		return errors.Join(u.charge(blockSize), os.Mkdir(target, 0o700))
	case tar.TypeSymlink:
		return errors.Join(u.charge(len(header.Linkname)), unix.Symlink(header.Linkname, target))
	case tar.TypeChar:
		return node(unix.S_IFCHR)
	case tar.TypeBlock:
		return node(unix.S_IFBLK)
	case tar.TypeFifo:
		return node(unix.S_IFIFO)
	}
	return fmt.Errorf("its type, %q, is not one that a filesystem can hold", header.Typeflag)
}

var zeros = make([]byte, 64*blockSize)

// writeFile leaves holes for long runs of zeros: layers spell sparse files out.
func (u *unpacker) writeFile(header *tar.Header, content io.Reader, target string) error {
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := file.Truncate(header.Size); err != nil {
		return err
	}
	for offset := int64(0); offset < header.Size; offset += int64(len(u.buffer)) {
		part := u.buffer[:min(int64(len(u.buffer)), header.Size-offset)]
		if _, err := io.ReadFull(content, part); err != nil {
			return err
		}
		if offset == 0 && fs.FileMode(header.Mode)&0o111 != 0 {
			u.programs.count(strings.TrimPrefix(target, u.root), part)
		}
		if bytes.Equal(part, zeros[:len(part)]) {
			continue
		}
		if err := u.charge(max(len(part), blockSize)); err != nil {
			return err
		}
		if _, err := file.WriteAt(part, offset); err != nil {
			return err
		}
	}
	return file.Close()
}
