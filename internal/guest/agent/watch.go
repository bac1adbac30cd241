package agent

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const (
	keepEvents = 4096
	watchMask  = unix.IN_CREATE | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_DELETE | unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF | unix.IN_ONLYDIR | unix.IN_EXCL_UNLINK
	// lostEvents stands in the log where the kernel dropped some, or a directory could not be watched.
	lostEvents api.FileChange = ""
)

// watch is an inotify instance, and a log of its latest events.
type watch struct {
	root                   string
	user                   account
	recursive, withEntries bool
	file                   *os.File
	raw                    syscall.RawConn
	// readAt is guarded by watches.mu.
	readAt time.Time

	mu   sync.Mutex
	dirs map[int]string // relative to root, by watch descriptor
	log  []guest.FileEvent
	// first is the offset of log[0].
	first int64
	// changed is closed and replaced whenever a reader should look again.
	changed chan struct{}
	// writes has what each file operation's write that is half renamed stands for, by cookie.
	writes map[uint32][]api.FileChange
	buffer [4096]byte
}

func newWatch(call guest.FileCall) (*watch, error) {
	user, err := findAccount(call.User)
	if err != nil {
		return nil, err
	}
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	w := &watch{
		root: call.Path, user: user, recursive: call.Recursive, withEntries: call.Entries, file: os.NewFile(uintptr(fd), "inotify"), readAt: time.Now(),
		dirs: map[int]string{}, changed: make(chan struct{}), writes: map[uint32][]api.FileChange{},
	}
	w.raw, err = w.file.SyscallConn()
	if err == nil {
		err = w.add(fd, ".", false)
	}
	if err != nil {
		w.file.Close()
		if errors.Is(err, unix.ENOSPC) {
			return nil, api.Errorf(api.CodeInvalid, "%q has more directories than the guest can watch: choose fewer, or raise fs.inotify.max_user_watches", w.root)
		}
		return nil, err
	}
	go func() {
		_ = w.raw.Read(func(fd uintptr) bool { w.drain(fd); return false }) // it fails once closed
	}()
	return w, nil
}

func (w *watch) close() {
	w.file.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wake()
}

func (w *watch) wake() {
	close(w.changed)
	w.changed = make(chan struct{})
}

// add watches a directory. If that is new, what it already holds has had no events, and gets them here.
func (w *watch) add(fd int, dir string, isNew bool) error {
	wd, err := unix.InotifyAddWatch(fd, filepath.Join(w.root, dir), watchMask)
	if err != nil {
		return err
	}
	w.dirs[wd] = dir
	if !w.recursive {
		return nil
	}
	children, _ := os.ReadDir(filepath.Join(w.root, dir)) // it may have gone again
	for _, child := range children {
		name := filepath.Join(dir, child.Name())
		if isNew && changesOfWrite(child.Name()) == nil {
			w.record(name, api.FileCreated)
			if child.Type().IsRegular() {
				w.record(name, api.FileWritten)
			}
		}
		if child.IsDir() {
			if err := w.add(fd, name, isNew); errors.Is(err, unix.ENOSPC) {
				return err
			}
		}
	}
	return nil
}

// addNew is add for a directory that has just appeared. It is called as root, outside any file operation.
func (w *watch) addNew(fd int, dir string) {
	leave, err := w.user.enter()
	defer leave()
	if err != nil {
		w.record("", lostEvents)
	} else if err := w.add(fd, dir, true); errors.Is(err, unix.ENOSPC) {
		w.record("", lostEvents)
	}
}

// forget stops watching a directory that has been moved, and all below it.
func (w *watch) forget(fd int, moved string) {
	for wd, dir := range w.dirs {
		if strings.HasPrefix(dir+"/", moved+"/") {
			_, _ = unix.InotifyRmWatch(fd, uint32(wd)) // it may have been removed since
			delete(w.dirs, wd)
		}
	}
}

func (w *watch) record(name string, changes ...api.FileChange) {
	for _, change := range changes {
		if len(w.log) == keepEvents {
			w.log, w.first = w.log[1:], w.first+1
		}
		w.log = append(w.log, guest.FileEvent{Type: change, Name: name})
	}
	w.wake()
}

// read includes every change that was made before it was called.
func (w *watch) read(offset int64) (page guest.FileEvents, changed <-chan struct{}) {
	_ = w.raw.Control(w.drain) // it fails once closed
	w.mu.Lock()
	defer w.mu.Unlock()
	// After a rollback, a reader may be ahead of the log.
	from := min(max(offset-w.first, 0), int64(len(w.log)))
	events := w.log[from:min(from+guest.FilePage, int64(len(w.log)))]
	page.NextOffset = w.first + from + int64(len(events))
	page.Events = slices.DeleteFunc(slices.Clone(events), func(e guest.FileEvent) bool { return e.Type == lostEvents })
	page.Lost = offset != w.first+from || len(page.Events) < len(events)
	return page, w.changed
}
