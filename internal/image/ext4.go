package image

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const (
	mib = 1 << 20
	// ext4Overhead is the room that a small disk needs for its journal and tables.
	ext4Overhead = 8 * mib

	// bytesPerInode is the sparsest that mke2fs spaces inodes on a disk of under 4 TiB.
	bytesPerInode = 16 << 10

	// The features are spelled out so that the host's mke2fs.conf cannot choose
	// one that the guest kernel lacks. Reserved descriptors for growth
	// (resize_inode) and backup superblocks would be most of what is written.
	ext4Features = "none,has_journal,ext_attr,dir_index,filetype,extent,64bit,flex_bg," +
		"sparse_super,sparse_super2,large_file,huge_file,dir_nlink,extra_isize,metadata_csum"
	ext4Options = "lazy_itable_init=1,lazy_journal_init=1,nodiscard,num_backup_sb=0,root_owner=0:0"
)

// Contents is a directory to copy to a disk.
type Contents struct {
	Root string
	// Bytes and Files measure all that is under Root.
	Bytes, Files int64
	// Xattrs copies extended attributes too.
	Xattrs bool
}

// CheckFits reports whether a disk of that many bytes is plainly too small.
func (c Contents) CheckFits(disk int64) error {
	if need := (c.Bytes + ext4Overhead + mib - 1) / mib; disk < need*mib {
		return fmt.Errorf("a disk of %d MiB is too small for the image, which needs at least %d MiB: raise disk_mib", disk/mib, need)
	}
	return nil
}

// FormatEmpty makes the all-zero file disk an ext4 filesystem with no files.
func FormatEmpty(ctx context.Context, disk string) error {
	empty, err := os.MkdirTemp("", "cairn-empty-")
	if err != nil {
		return err
	}
	defer os.Remove(empty)
	if err := os.Chmod(empty, 0o755); err != nil {
		return err
	}
	return Contents{Root: empty}.Format(ctx, disk)
}

// Format makes the all-zero file disk an ext4 filesystem holding a copy of the
// contents, and leaves any room for modules after it. It never mounts the disk.
func (c Contents) Format(ctx context.Context, disk string) error {
	mke2fs, err := FindMke2fs()
	if err != nil {
		return err
	}
	info, err := os.Stat(disk)
	if err != nil {
		return fmt.Errorf("format the disk: %w", err)
	}
	size := guest.RootBytes(info.Size())
	if err := c.CheckFits(size); err != nil {
		return err
	}
	options := ext4Options
	if !c.Xattrs {
		options += ",no_copy_xattrs"
	}
	args := []string{"-q", "-F", "-t", "ext4", "-b", "4096", "-I", "256", "-m", "0", "-O", ext4Features, "-E", options, "-d", c.Root}
	if inodes := 2 * c.Files; inodes > size/bytesPerInode {
		args = append(args, "-N", strconv.FormatInt(inodes, 10))
	}
	_, err = output(exec.CommandContext(ctx, mke2fs, append(args, "--", disk, strconv.FormatInt(size/4096, 10))...))
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "Could not allocate"), strings.Contains(err.Error(), "too many inodes"), strings.Contains(err.Error(), "too big for a"):
		return fmt.Errorf("a disk of %d MiB is too small for the image's %d files and %d MiB, with the filesystem's own tables: raise disk_mib",
			size/mib, c.Files, c.Bytes/mib)
	}
	return fmt.Errorf("format a disk of %d MiB: %w", size/mib, err)
}
