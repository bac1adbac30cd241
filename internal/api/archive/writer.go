package archive

import (
	"archive/tar"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// writer makes entries under a root, which no name and no link can leave.
type writer struct {
	root     *os.Root
	owner    *Owner
	progress Progress
	buffer   []byte
	copied   api.Copy
	// closed is the new directories whose modes would keep their content out.
	closed []directory
}

type directory struct {
	name string
	mode fs.FileMode
}

func permissions(header *tar.Header) fs.FileMode { return fs.FileMode(header.Mode).Perm() }

func (w *writer) write(name string, header *tar.Header, content io.Reader) error {
	switch header.Typeflag {
	case tar.TypeDir:
		return w.directory(name, permissions(header))
	case tar.TypeReg, tar.TypeGNUSparse:
		return w.replace(name, func(scratch string) error { return w.file(scratch, header, content) })
	case tar.TypeSymlink:
		return w.replace(name, func(scratch string) error { return w.root.Symlink(filepath.FromSlash(header.Linkname), scratch) })
	case tar.TypeFifo, tar.TypeChar, tar.TypeBlock:
		w.copied.Skipped++
		return nil
	}
	return fmt.Errorf("an entry of type %q cannot be copied: for hard links, use tar's --hard-dereference", header.Typeflag)
}

// directory leaves one that exists as it is.
func (w *writer) directory(name string, mode fs.FileMode) error {
	info, err := w.root.Stat(name)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("%q is a file, so a directory cannot replace it", name)
	}
	if !errors.Is(err, fs.ErrNotExist) || name == "." {
		return err
	}
	if err := w.directory(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	if err := w.root.Mkdir(name, 0o700); err != nil {
		return err
	}
	return w.adoptDirectory(name, mode)
}

func (w *writer) adoptDirectory(name string, mode fs.FileMode) error {
	if mode&0o700 != 0o700 {
		w.closed = append(w.closed, directory{name, mode})
	}
	return errors.Join(w.own(name), w.root.Chmod(name, mode|0o700))
}

func (w *writer) own(name string) error {
	if w.owner == nil {
		return nil
	}
	return w.root.Lchown(name, w.owner.UID, w.owner.GID)
}

// replace makes an entry under another name, and renames it once it is whole.
func (w *writer) replace(name string, create func(scratch string) error) error {
	parent := filepath.Dir(name)
	if err := w.directory(parent, 0o755); err != nil {
		return err
	}
	scratch := filepath.Join(parent, ".cairn-"+rand.Text()[:12])
	err := create(scratch)
	if err == nil {
		err = w.own(scratch)
	}
	if err == nil {
		err = w.root.Rename(scratch, name)
	}
	if err != nil {
		_ = w.root.Remove(scratch) // it may never have been made
		return explain(err)
	}
	w.copied.Files++
	return nil
}

// explain leaves out the scratch name, which means nothing to the user.
func explain(err error) error {
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case 0:
		return err
	case syscall.EBUSY:
		return fmt.Errorf("%w: a file that is mounted cannot be replaced, so write to it with a command", errno)
	default:
		return errno
	}
}

func (w *writer) file(name string, header *tar.Header, content io.Reader) error {
	file, err := w.root.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	if err := w.fill(file, header.Size, content); err != nil {
		file.Close()
		return err
	}
	return errors.Join(file.Chmod(permissions(header)), file.Close(), w.root.Chtimes(name, time.Time{}, header.ModTime))
}

var zeros [blockSize]byte

// fill leaves a hole for each block of zeros, so a sparse file stays sparse.
func (w *writer) fill(file *os.File, size int64, content io.Reader) error {
	for offset := int64(0); offset < size; offset += blockSize {
		block := w.buffer[:min(size-offset, blockSize)]
		if _, err := io.ReadFull(content, block); err != nil {
			return err
		}
		if last := size-offset <= blockSize; last || !bytes.Equal(block, zeros[:]) {
			if _, err := file.WriteAt(block, offset); err != nil {
				return err
			}
		}
		w.copied.Bytes += int64(len(block))
		if w.progress != nil {
			w.progress(w.copied.Bytes)
		}
	}
	return nil
}

func (w *writer) finish() (err error) {
	for _, d := range slices.Backward(w.closed) {
		err = errors.Join(err, w.root.Chmod(d.name, d.mode))
	}
	return errors.Join(err, w.root.Close())
}
