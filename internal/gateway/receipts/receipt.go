package receipts

import (
	"cmp"
	"net"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

// Receipt follows one answer.
type Receipt struct {
	file *File
	slot *slot
	conn *net.TCPConn
}

// Begin returns a receipt for an answer that is about to be finished on conn.
func (f *File) Begin(answer ledger.Sighting, conn *net.TCPConn) (*Receipt, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, err := f.take()
	if err != nil {
		return nil, err
	}
	// The process may end between any two of these lines.
	s.state = free
	*s = slot{complete: answer.Complete, seq: answer.Seq, port: conn.RemoteAddr().(*net.TCPAddr).AddrPort().Port()}
	copy(s.family[:], answer.Family)
	copy(s.action[:], answer.ActionID)
	s.state = open
	f.owners[s] = &Receipt{file: f, slot: s, conn: conn}
	return f.owners[s], nil
}

// take is for a caller who holds mu.
func (f *File) take() (*slot, error) {
	if f.closed {
		return nil, net.ErrClosed
	}
	if f.ring == nil {
		if err := f.load(); err != nil {
			return nil, err
		}
	}
	return f.ring.take(), nil
}

// take returns the oldest slot that is not in use.
func (l *layout) take() (s *slot) {
	for range l.slots {
		s = &l.slots[l.next%uint64(len(l.slots))]
		l.next++
		if s.state != open && s.state != resting && s.state != staked {
			break
		}
	}
	return s
}

// Seen notes that the guest took the answer, unless it is already lost.
func (r *Receipt) Seen() {
	r.change(func(s *slot) {
		if s.state == open {
			s.state = seen
		}
	})
}

// Lost notes that the guest did not take the answer. It undoes Seen.
func (r *Receipt) Lost() { r.change(func(s *slot) { s.state = free }) }

// change does nothing once the file is closed, or the slot is another's.
func (r *Receipt) change(apply func(*slot)) {
	r.file.mu.Lock()
	defer r.file.mu.Unlock()
	if r.file.owners[r.slot] == r {
		apply(r.slot)
	}
}

// sendCall is the kernel's struct mmsghdr on a 64-bit host. Its addresses are
// numbers, so that the garbage collector never follows an earlier process's.
type sendCall struct {
	_         [2]uint64
	iov, iovs uintptr
	_         [3]uint64
	sent, _   uint32
}

// written reports whether the kernel took the answer's last byte.
func (s *slot) written() bool { return s.unsent > 0 && s.call.sent == s.unsent }

// Send writes the end of the answer.
//
// A note made before a write could claim an answer that never left, and one made
// after it could miss an answer that did. sendmmsg stores its count in the
// caller's memory before it returns, and here that memory is the file. So the
// write and the note happen together or not at all, even under SIGKILL.
func (r *Receipt) Send(end []byte) error {
	raw, err := r.conn.SyscallConn()
	if err != nil {
		return err
	}
	var failure error
	err = raw.Write(func(fd uintptr) (finished bool) {
		for len(end) > 0 {
			sent := 0
			failure = net.ErrClosed
			r.change(func(s *slot) { sent, failure = s.send(fd, end) })
			if failure != nil {
				return failure != unix.EAGAIN //nolint:errorlint // it is a bare Errno
			}
			end = end[sent:]
		}
		return true
	})
	return cmp.Or(err, os.NewSyscallError("sendmmsg", failure))
}

func (s *slot) send(fd uintptr, data []byte) (int, error) {
	iov := &unix.Iovec{Base: &data[0], Len: uint64(len(data))}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(iov)
	pinner.Pin(iov.Base)
	// The last count goes first, or it might be taken for this call's.
	s.call = sendCall{iov: uintptr(unsafe.Pointer(iov)), iovs: 1}
	s.at, s.unsent = monotonic(), uint32(len(data))
	_, _, errno := unix.Syscall6(unix.SYS_SENDMMSG, fd, uintptr(unsafe.Pointer(&s.call)), 1, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(s.call.sent), nil
}
