package step

import (
	"archive/tar"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/dockerfile/bundle"
)

const (
	xattrRecord = "SCHILY.xattr."
	// maxXattr is all that ext4 holds for one file.
	maxXattr = 4096
)

// disk is the bundle.Tree of this process's root.
type disk struct{}

func (disk) Open(name string) (io.ReadCloser, error) { return os.Open(name) }

// List leaves out sockets, which a tar cannot hold.
func (disk) List(dir string) (names []string, _ error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() != fs.ModeSocket {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// anonymous keeps archive/tar from looking up owners' names.
type anonymous struct{ fs.FileInfo }

func (anonymous) Uname() (string, error) { return "", nil }
func (anonymous) Gname() (string, error) { return "", nil }

func (disk) Lstat(name string) (entry bundle.Entry, _ error) {
	info, err := os.Lstat(name)
	if err != nil {
		return entry, err
	}
	var target string
	if info.Mode().Type() == fs.ModeSymlink {
		if target, err = os.Readlink(name); err != nil {
			return entry, err
		}
	}
	header, err := tar.FileInfoHeader(anonymous{info}, target)
	if err != nil {
		return entry, err
	}
	entry.Header = *header
	if stat := info.Sys().(*syscall.Stat_t); info.Mode().IsRegular() && stat.Nlink > 1 {
		entry.Inode = stat.Ino
	}
	entry.PAXRecords, err = xattrs(name)
	return entry, err
}

func xattrs(name string) (map[string]string, error) {
	records, buffer := map[string]string{}, make([]byte, maxXattr)
	size, err := unix.Llistxattr(name, buffer)
	if err != nil {
		return nil, &fs.PathError{Op: "listxattr", Path: name, Err: err}
	}
	for key := range strings.FieldsFuncSeq(string(buffer[:size]), func(r rune) bool { return r == 0 }) {
		size, err := unix.Lgetxattr(name, key, buffer)
		if err != nil {
			return nil, &fs.PathError{Op: "getxattr", Path: name, Err: err}
		}
		records[xattrRecord+key] = string(buffer[:size])
	}
	return records, nil
}
