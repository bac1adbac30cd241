package image

import (
	"context"
	"fmt"
	"os"
	"os/exec"
)

const (
	mib = 1 << 20
	// ext4Overhead is the room that a small disk needs for its journal and tables.
	ext4Overhead = 8 * mib

	// The features are spelled out so that the host's mke2fs.conf cannot choose
	// one that the guest kernel lacks. Reserved descriptors for growth
	// (resize_inode) and backup superblocks would be most of what is written.
	ext4Features = "none,has_journal,ext_attr,dir_index,filetype,extent,64bit,flex_bg," +
		"sparse_super,sparse_super2,large_file,huge_file,dir_nlink,extra_isize,metadata_csum"
	ext4Options = "lazy_itable_init=1,lazy_journal_init=1,nodiscard,num_backup_sb=0,no_copy_xattrs,root_owner=0:0"
)

// format makes the all-zero file disk an ext4 filesystem holding a copy of
// root, whose files come to size bytes.
func format(ctx context.Context, disk, root string, size int64) error {
	mke2fs, err := FindMke2fs()
	if err != nil {
		return err
	}
	info, err := os.Stat(disk)
	if err != nil {
		return fmt.Errorf("format the disk: %w", err)
	}
	if need := (size + ext4Overhead + mib - 1) / mib; info.Size() < need*mib {
		return fmt.Errorf("a disk of %d MiB is too small for the image, which needs %d MiB: raise disk_mib", info.Size()/mib, need)
	}
	_, err = output(exec.CommandContext(ctx, mke2fs, "-q", "-F", "-t", "ext4", "-b", "4096", "-I", "256", "-m", "0",
		"-O", ext4Features, "-E", ext4Options, "-d", root, "--", disk))
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("format a disk of %d MiB: %w", info.Size()/mib, err)
	}
	return nil
}
