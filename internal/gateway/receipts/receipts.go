// Package receipts remembers which answers one execution was given, in a file
// that outlives hostd.
//
// The ledger learns that an answer was seen only some time after the guest has
// read it. If hostd is killed in between, the next one would replay that answer
// to a deliberate repeat, and hold every other write. It reads this file instead.
//
// The file is mapped into memory, so a receipt costs no system call, and the
// kernel itself notes how much of an answer it took: see Receipt.Send. It is never
// synced, because whatever loses the page cache also ends the execution.
//
// # Format
//
// The file is named EXECUTION.v1.receipts, and holds one layout in the host's
// byte order. It is made for the execution's first answer or guarded connection, and
// removed when the session has another execution, or is deleted.
package receipts

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger"
)

const suffix = ".v1.receipts"

// layout is a ring. It has more slots than a guest has connections, so a slot is
// reused only long after its answer was settled and the marks were stored.
type layout struct {
	next  uint64
	slots [1024]slot
}

type slot struct {
	state    uint8
	complete bool
	// port is the guest's end of the connection.
	port           uint16
	family, action [32]byte
	seq            uint64
	// at is when the end of the answer was written, on the monotonic clock.
	at int64
	// unsent is how much of that was left before the latest call, which is in call.
	unsent uint32
	call   sendCall
}

// The states of a slot.
const (
	free = iota
	open
	seen
	// These are a Watch's. One that its hostd leaves staked is lost.
	resting
	staked
	lost
)

// File is one execution's receipts. It is safe for concurrent use.
type File struct {
	path string

	mu      sync.Mutex
	mapping []byte
	ring    *layout
	closed  bool
	// owners tells a Receipt whether its slot is still its own.
	owners map[*slot]*Receipt
}

// Open returns an execution's receipts, and removes those of any other in dir.
func Open(dir, executionID string) (*File, error) {
	f := &File{path: filepath.Join(dir, executionID+suffix), owners: map[*slot]*Receipt{}}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); path == f.path {
			err = errors.Join(err, f.load())
		} else if strings.HasSuffix(path, suffix) {
			err = errors.Join(err, remove(path))
		}
	}
	return f, err
}

// load maps the file, which it makes if need be.
func (f *File) load() error {
	const size = int64(unsafe.Sizeof(layout{}))
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// The zeros are real, since writing to a mapped hole on a full disk would end the process.
	if _, err := file.Write(make([]byte, max(0, size-info.Size()))); err != nil {
		return err
	}
	f.mapping, err = unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	f.ring = (*layout)(unsafe.Pointer(&f.mapping[0]))
	return nil
}

// Close counts every answer that is not yet seen as lost. A Receipt can then send nothing.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for s := range f.owners {
		if s.state == open {
			s.state = free
		}
	}
	f.unmap()
}

// Abandon leaves the file as the death of the process would.
func (f *File) Abandon() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unmap()
}

func (f *File) unmap() {
	if f.ring != nil {
		_ = unix.Munmap(f.mapping) // it fails only for a range that is not mapped
	}
	f.ring, f.owners, f.closed = nil, nil, true
}

func remove(path string) error {
	err := os.Remove(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Written is an answer whose last byte an earlier hostd had written, and that it
// did not live to settle.
type Written struct {
	// Port is the guest's end of the connection.
	Port uint16
	At   time.Time
}

// Recover settles what an earlier hostd left open, and returns every answer that
// the guest has seen, and every loss that was staked. taken says whether the guest took
// an answer that was written whole. If it fails, the rest stay open for the next hostd.
func (f *File) Recover(taken func(Written) (bool, error)) (sightings []ledger.Sighting, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ring == nil {
		return nil, nil
	}
	for i := range f.ring.slots {
		s := &f.ring.slots[i]
		if s.state == open && s.written() {
			age := time.Duration(monotonic() - s.at)
			took, err := taken(Written{Port: s.port, At: time.Now().Add(-age)})
			if err != nil {
				return nil, err
			}
			if took {
				s.state = seen
			}
		}
		switch s.state {
		case open, resting:
			s.state = free
		case staked:
			s.state = lost
		}
		if s.state != free {
			sightings = append(sightings, ledger.Sighting{
				Family: text(s.family), Seq: s.seq, ActionID: text(s.action), Complete: s.complete, Lost: s.state == lost,
			})
		}
	}
	return sightings, nil
}

func text(field [32]byte) string { return string(bytes.TrimRight(field[:], "\x00")) }

// monotonic is the same for every process, and is never set.
func monotonic() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every Linux has it
	return now.Nano()
}
