package agent

import (
	"encoding/binary"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// drain logs all that the kernel has queued.
func (w *watch) drain(fd uintptr) {
	for w.readQueue(int(fd)) {
	}
}

func (w *watch) readQueue(fd int) (more bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	size, _ := unix.Read(fd, w.buffer[:]) // it fails when the queue is empty
	for data := w.buffer[:max(size, 0)]; len(data) > 0; {
		field := func(i int) uint32 { return binary.NativeEndian.Uint32(data[4*i:]) }
		end := unix.SizeofInotifyEvent + field(3)
		w.note(fd, int(int32(field(0))), field(1), field(2), unix.ByteSliceToString(data[unix.SizeofInotifyEvent:end]))
		data = data[end:]
	}
	return size > 0
}

// changesOfWrite returns what a write amounts to, if base names its temporary file.
func changesOfWrite(base string) []api.FileChange {
	switch {
	case strings.HasPrefix(base, creatingPrefix):
		return []api.FileChange{api.FileCreated, api.FileWritten, api.FileChmodded}
	case strings.HasPrefix(base, replacingPrefix):
		return []api.FileChange{api.FileWritten}
	}
	return nil
}

func (w *watch) note(fd, wd int, mask, cookie uint32, base string) {
	has := func(bits uint32) bool { return mask&bits != 0 }
	dir, known := w.dirs[wd]
	name := filepath.Join(dir, base)
	switch write := changesOfWrite(base); {
	case has(unix.IN_Q_OVERFLOW):
		w.record("", lostEvents)
	case has(unix.IN_IGNORED):
		delete(w.dirs, wd)
	case !known, base == "" && dir != ".": // a directory's parent reports it
	case write != nil:
		if has(unix.IN_MOVED_FROM) {
			w.writes[cookie] = write
		}
	case has(unix.IN_MOVED_TO) && w.writes[cookie] != nil:
		w.record(name, w.writes[cookie]...)
		delete(w.writes, cookie)
	case has(unix.IN_CREATE | unix.IN_MOVED_TO):
		w.record(name, api.FileCreated)
		if w.recursive && has(unix.IN_ISDIR) {
			w.addNew(fd, name)
		}
	case has(unix.IN_MOVED_FROM | unix.IN_MOVE_SELF):
		w.record(name, api.FileRenamed)
		if has(unix.IN_ISDIR) {
			w.forget(fd, name)
		}
	case has(unix.IN_DELETE | unix.IN_DELETE_SELF):
		w.record(name, api.FileRemoved)
	case has(unix.IN_MODIFY):
		w.record(name, api.FileWritten)
	case has(unix.IN_ATTRIB):
		w.record(name, api.FileChmodded)
	}
}
