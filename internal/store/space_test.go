package store

import (
	"bytes"
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func TestImagesLeaveTheReserveOfTheirFileSystem(t *testing.T) {
	dir := t.TempDir()
	check(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=4m"))
	t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	s := open(t, dir)
	var err error
	for seed := uint64(0); err == nil; seed++ {
		_, err = s.Put(t.Context(), bytes.NewReader(random(seed, 4*ChunkSize)))
	}
	var stat unix.Statfs_t
	check(t, unix.Statfs(dir, &stat))
	if free := int64(stat.Bavail) * stat.Bsize; !errors.Is(err, unix.ENOSPC) || free < 4*mib/16-4096 || free > mib/2 {
		t.Errorf("with %d bytes free: %v", free, err)
	}
}
