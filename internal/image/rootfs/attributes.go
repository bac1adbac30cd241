package rootfs

import (
	"archive/tar"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// setAttributes gives the file at path, and never a link's target, what its
// header says. The order matters: a change of owner clears setuid and capabilities.
func setAttributes(path string, header *tar.Header) error {
	if err := unix.Lchown(path, header.Uid, header.Gid); err != nil {
		return fmt.Errorf("set the owner %d:%d: %w", header.Uid, header.Gid, err)
	}
	if err := clearXattrs(path); err != nil {
		return err
	}
	if header.Typeflag != tar.TypeSymlink {
		if err := unix.Chmod(path, uint32(header.Mode&0o7777)); err != nil {
			return fmt.Errorf("set the mode: %w", err)
		}
	}
	for key, value := range header.PAXRecords {
		if name, ok := strings.CutPrefix(key, "SCHILY.xattr."); ok && keepsXattr(name, header.Typeflag) {
			if err := unix.Lsetxattr(path, name, []byte(value), 0); err != nil {
				return fmt.Errorf("the filesystem of hostd's data directory refused the extended attribute %q: %w", name, err)
			}
		}
	}
	modified := unix.Timespec{Sec: header.ModTime.Unix()}
	return setTimes(path, modified, modified)
}

// keepsXattr leaves out what Linux cannot store, such as macOS's attributes,
// and what describes the machine that made the archive.
func keepsXattr(name string, kind byte) bool {
	namespace, _, _ := strings.Cut(name, ".")
	switch namespace {
	case "user":
		return kind == tar.TypeReg || kind == tar.TypeGNUSparse || kind == tar.TypeDir
	case "system":
		return strings.HasPrefix(name, "system.posix_acl_") && kind != tar.TypeSymlink
	case "security":
		return name != "security.selinux"
	case "trusted":
		return !strings.HasPrefix(name, "trusted.overlay.")
	}
	return false
}

// clearXattrs removes what a lower layer set, or a default ACL passed down.
func clearXattrs(path string) error {
	size, err := unix.Llistxattr(path, nil)
	if size <= 0 || errors.Is(err, unix.ENOTSUP) {
		return nil
	}
	names := make([]byte, size)
	if size, err = unix.Llistxattr(path, names); err != nil {
		return fmt.Errorf("list extended attributes: %w", err)
	}
	for name := range strings.SplitSeq(string(names[:size]), "\x00") {
		if keepsXattr(name, tar.TypeReg) {
			if err := unix.Lremovexattr(path, name); err != nil {
				return fmt.Errorf("remove the extended attribute %q: %w", name, err)
			}
		}
	}
	return nil
}

// keepingTimes lets change add to dir or remove from it, and then puts its times back.
func keepingTimes(dir string, change func() error) error {
	var before unix.Stat_t
	if err := unix.Lstat(dir, &before); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	return setTimes(dir, before.Atim, before.Mtim)
}

func setTimes(path string, accessed, modified unix.Timespec) error {
	if err := unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{accessed, modified}, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return fmt.Errorf("set the times: %w", err)
	}
	return nil
}
