package pager

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// Attributes change only through the kernel, so it may keep them.
const attrTimeout = 24 * time.Hour

// statusClosed answers for a file that is still open after its volume was closed.
const statusClosed = fuse.Status(syscall.ESTALE)

// fileSystem shows a table as one flat directory.
type fileSystem struct {
	fuse.RawFileSystem
	*table
}

// fileAttr lets any user in. Only root can reach the mount, and a VMM sees just the
// files that were bound into its jail.
func fileAttr(ino uint64, v *volume) fuse.Attr {
	attr := fuse.Attr{
		Ino: ino, Mode: fuse.S_IFREG | 0o666, Nlink: 1, Blksize: pageSize,
		Size: uint64(v.size), Blocks: uint64(ceilDiv(v.size, 512)),
	}
	if v.kind == Shared {
		attr.Mode = fuse.S_IFREG | 0o444
	}
	now := time.Now()
	attr.SetTimes(&now, &now, &now)
	return attr
}

func (fs *fileSystem) Lookup(_ <-chan struct{}, _ *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	fs.mu.RLock()
	defer fs.mu.RUnlock()
	n := fs.byID[name]
	if n == nil {
		return fuse.ENOENT
	}
	out.NodeId, out.Attr = n.attr.Ino, n.attr
	out.SetAttrTimeout(attrTimeout)
	return fuse.OK
}

func (fs *fileSystem) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	out.SetTimeout(attrTimeout)
	if in.NodeId == fuse.FUSE_ROOT_ID {
		out.Attr = fuse.Attr{Ino: in.NodeId, Mode: fuse.S_IFDIR | 0o700, Nlink: 2}
		return fuse.OK
	}
	fs.mu.RLock()
	defer fs.mu.RUnlock()
	// A closed file still has attributes, so that its bind mount can be examined and removed.
	out.Attr = fuse.Attr{Ino: in.NodeId, Mode: fuse.S_IFREG}
	if n := fs.byIno[in.NodeId]; n != nil {
		out.Attr = n.attr
	}
	return fuse.OK
}

func (fs *fileSystem) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	n := fs.byIno[in.NodeId]
	if n == nil {
		return statusClosed
	}
	if size, ok := in.GetSize(); ok && size != n.attr.Size {
		return fuse.EPERM
	}
	if mode, ok := in.GetMode(); ok {
		n.attr.Mode = fuse.S_IFREG | mode&0o777
	}
	if uid, ok := in.GetUID(); ok {
		n.attr.Uid = uid
	}
	if gid, ok := in.GetGID(); ok {
		n.attr.Gid = gid
	}
	out.Attr = n.attr
	out.SetTimeout(attrTimeout)
	return fuse.OK
}

func (fs *fileSystem) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	n := fs.inode(in.NodeId)
	switch {
	case n == nil:
		return statusClosed
	case n.kind == Shared && in.Flags&syscall.O_ACCMODE != syscall.O_RDONLY:
		return fuse.EROFS
	case n.kind == Shared || n.kind == Memory:
		out.OpenFlags = fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_NOFLUSH
	default:
		// A guest caches its own disk, and nothing reads a diff back.
		out.OpenFlags = fuse.FOPEN_DIRECT_IO | fuse.FOPEN_NOFLUSH
	}
	return fuse.OK
}

func (fs *fileSystem) Read(interrupt <-chan struct{}, in *fuse.ReadIn, buf []byte) (fuse.ReadResult, fuse.Status) {
	n := fs.inode(in.NodeId)
	if n == nil || n.idle.Load() {
		return nil, statusClosed
	}
	if in.Offset >= uint64(n.size) {
		return fuse.ReadResultData(nil), fuse.OK
	}
	if n.isHugeReadAhead(in) {
		return nil, fuse.EAGAIN
	}
	buf = buf[:min(int64(in.Size), n.size-int64(in.Offset))]
	if err := n.read(buf, int64(in.Offset), callerOf(interrupt, &in.InHeader)); err != nil {
		return nil, n.status(fmt.Errorf("read at offset %d: %w", in.Offset, err))
	}
	return fuse.ReadResultData(buf), fuse.OK
}

// isHugeReadAhead spots a read that nobody needs. QEMU asks for huge pages, and many
// kernels then read 4 MiB at each fault, whatever the mount's limit, which would fetch
// most of a guest. When read-ahead fails, they ask again for just the page they need.
func (v *volume) isHugeReadAhead(in *fuse.ReadIn) bool {
	const largestOrdinary = 128 << 10
	return v.kind == Memory && in.Size > largestOrdinary && in.Flags&syscall.O_DIRECT == 0 &&
		!v.base.isZero()
}

func (fs *fileSystem) Write(interrupt <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	n := fs.inode(in.NodeId)
	if n == nil {
		return 0, statusClosed
	}
	if in.Offset >= uint64(n.size) {
		return 0, fuse.Status(syscall.ENOSPC)
	}
	data = data[:min(int64(len(data)), n.size-int64(in.Offset))]
	if err := n.write(data, int64(in.Offset), callerOf(interrupt, &in.InHeader)); err != nil {
		return 0, n.writeStatus(fmt.Errorf("write at offset %d: %w", in.Offset, err))
	}
	return uint32(len(data)), fuse.OK
}

func (fs *fileSystem) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	n := fs.inode(in.NodeId)
	if n == nil {
		return statusClosed
	}
	return n.writeStatus(n.sync())
}

func (fs *fileSystem) Fallocate(_ <-chan struct{}, in *fuse.FallocateIn) fuse.Status {
	n := fs.inode(in.NodeId)
	if n == nil {
		return statusClosed
	}
	mode, size := in.Mode&^unix.FALLOC_FL_KEEP_SIZE, uint64(n.size)
	grows := in.Mode == mode && in.Offset+in.Length > size
	if n.kind != Disk || grows || mode != unix.FALLOC_FL_PUNCH_HOLE && mode != unix.FALLOC_FL_ZERO_RANGE {
		return fuse.ENOTSUP
	}
	err := n.zero(int64(min(in.Offset, size)), int64(min(in.Offset+in.Length, size)))
	if errors.Is(err, errors.ErrUnsupported) {
		return fuse.ENOTSUP
	}
	return n.writeStatus(err)
}

func (fs *fileSystem) OpenDir(<-chan struct{}, *fuse.OpenIn, *fuse.OpenOut) fuse.Status {
	return fuse.OK
}

func (fs *fileSystem) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	ids := fs.openIDs()
	for i := in.Offset; i < uint64(len(ids)); i++ {
		if !out.AddDirEntry(fuse.DirEntry{Name: ids[i], Mode: fuse.S_IFREG, Off: i + 1}) {
			break
		}
	}
	return fuse.OK
}

func (fs *fileSystem) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	var local syscall.Statfs_t
	err := syscall.Statfs(fs.disksDir, &local)
	out.FromStatfsT(&local)
	return fuse.ToStatus(err)
}

func (v *volume) status(err error) fuse.Status {
	switch {
	case v.ctx.Err() != nil:
		return statusClosed
	case errors.Is(err, errAbandoned):
		return fuse.EINTR
	}
	v.noteFault(err)
	if errors.Is(err, syscall.ENOSPC) {
		return fuse.Status(syscall.ENOSPC)
	}
	return fuse.EIO
}

func (v *volume) writeStatus(err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	// Only the capture fails: whoever writes a diff writes it again for the next.
	if v.kind == Diff && errors.Is(err, errCannotHold) {
		return fuse.Status(syscall.ENOSPC)
	}
	if !errors.Is(err, errAbandoned) {
		v.lose(err)
	}
	return v.status(err)
}

func callerOf(interrupt <-chan struct{}, in *fuse.InHeader) caller {
	return caller{gone: killed(interrupt, in.Pid), patient: in.Uid != 0}
}

var pendingSignals = regexp.MustCompile(`(?m)^(?:Sig|Shd)Pnd:\s*([0-9a-f]+)$`)

// killed returns a test of whether a request's caller is dying. It cannot exit until
// it has an answer. But any signal interrupts a request, and giving up on a page
// fault for a harmless one would kill the VM.
func killed(interrupt <-chan struct{}, thread uint32) func() bool {
	return func() bool {
		select {
		case <-interrupt:
		default:
			return false
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", thread))
		for _, match := range pendingSignals.FindAllSubmatch(status, -1) {
			if mask, _ := strconv.ParseUint(string(match[1]), 16, 64); mask&(1<<(syscall.SIGKILL-1)) != 0 {
				return true
			}
		}
		return false
	}
}
