package step

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

var nodeKinds = map[byte]uint32{tar.TypeChar: unix.S_IFCHR, tar.TypeBlock: unix.S_IFBLK, tar.TypeFifo: unix.S_IFIFO}

func create(target string, h *tar.Header, content io.Reader) error {
	switch kind := nodeKinds[h.Typeflag]; {
	case kind != 0:
		return unix.Mknod(target, kind, int(unix.Mkdev(uint32(h.Devmajor), uint32(h.Devminor))))
	case h.Typeflag == tar.TypeDir:
		return os.Mkdir(target, 0o700)
	case h.Typeflag == tar.TypeSymlink:
		return os.Symlink(h.Linkname, target)
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// setAttributes sets the owner first, since that clears setuid and capabilities.
func (p *placer) setAttributes(target string, h *tar.Header) error {
	owner, mode := Owner{h.Uid, h.Gid}, h.Mode
	if p.owner != nil {
		owner = *p.owner
	}
	if p.Mode != nil {
		mode = *p.Mode
	}
	if err := os.Lchown(target, owner.UID, owner.GID); err != nil || h.Typeflag == tar.TypeSymlink {
		return err
	}
	if err := unix.Chmod(target, uint32(mode&0o7777)); err != nil {
		return &fs.PathError{Op: "chmod", Path: target, Err: err}
	}
	for record, value := range h.PAXRecords {
		if key, ok := strings.CutPrefix(record, xattrRecord); ok {
			// A tar that was made on macOS has attributes that Linux cannot store.
			if err := unix.Lsetxattr(target, key, []byte(value), 0); err != nil && !errors.Is(err, unix.ENOTSUP) {
				return &fs.PathError{Op: "setxattr", Path: target, Err: err}
			}
		}
	}
	// A context's files have no time, and 1970 would upset make and zip.
	if h.ModTime.Unix() == 0 {
		return nil
	}
	return os.Chtimes(target, h.ModTime, h.ModTime)
}
