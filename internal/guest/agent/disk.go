package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const (
	diskDevice    = "/dev/vda"
	rootDevice    = diskDevice + "1"
	modulesDevice = diskDevice + "2"
)

// divideDisk makes rootDevice and, if the disk has room for modules,
// modulesDevice. The disk has no partition table: its size says where they are.
func divideDisk() error {
	for deadline := time.Now().Add(3 * time.Second); unix.Access(diskDevice, unix.F_OK) != nil && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	disk, err := os.Open(diskDevice)
	if err != nil {
		return err
	}
	defer disk.Close()
	size, err := disk.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	root := guest.RootBytes(size)
	err = addPartition(disk, unix.BlkpgPartition{Pno: 1, Length: root})
	if root < size {
		err = errors.Join(err, addPartition(disk, unix.BlkpgPartition{Pno: 2, Start: root, Length: size - root}))
	}
	return err
}

func addPartition(disk *os.File, partition unix.BlkpgPartition) error {
	add := unix.BlkpgIoctlArg{Op: unix.BLKPG_ADD_PARTITION, Datalen: int32(unsafe.Sizeof(partition)), Data: (*byte)(unsafe.Pointer(&partition))}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, disk.Fd(), unix.BLKPG, uintptr(unsafe.Pointer(&add))); errno != 0 {
		return fmt.Errorf("add partition %d to %s: %w", partition.Pno, disk.Name(), errno)
	}
	return nil
}
