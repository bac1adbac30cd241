// Package seriallog keeps what a session's VMs print, in bounded space.
//
// A VMM appends to a file of its own. When it ends, that is added to the
// session's history, at the offset where the history had ended. Both are plain
// bytes, and are bounded by punching a hole over all but their last Keep bytes,
// so an offset means the same for the session's whole life.
package seriallog

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Keep is how much of the end can be read.
const Keep = 1 << 20

// maxSize keeps sums of sizes from overflowing: a VMM can give its file any size.
const maxSize = 1 << 60

// Log is one session's console. A file that is missing counts as empty.
type Log struct {
	History string
	// Live is the running VMM's file, if there is one.
	Live string
}

func size(path string) int64 {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return min(info.Size(), maxSize)
}

// Read returns what there is from offset on, and where that starts, which is
// later if the bytes at offset are gone.
func (l Log) Read(offset int64) (data []byte, start int64, err error) {
	base := size(l.History)
	end := base + size(l.Live)
	start = max(offset, end-Keep)
	if data, err = readRange(l.History, start, base); err != nil {
		return nil, 0, err
	}
	live, err := readRange(l.Live, max(0, start-base), end-base)
	return append(data, live...), start, err
}

// Extent returns the offsets between which the log can be read.
func (l Log) Extent() (start, end int64) {
	end = size(l.History) + size(l.Live)
	return max(0, end-Keep), end
}

// ReadAt fills p from an offset that was within the Extent. What has been trimmed since reads as zeros.
func (l Log) ReadAt(p []byte, offset int64) error {
	base, end := size(l.History), offset+int64(len(p))
	old, oldErr := readRange(l.History, offset, min(base, end))
	live, liveErr := readRange(l.Live, max(0, offset-base), end-base)
	if err := errors.Join(oldErr, liveErr); err != nil {
		return err
	}
	if copy(p, append(old, live...)) < len(p) {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func readRange(path string, from, to int64) ([]byte, error) {
	if from >= to {
		return nil, nil
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, from, to-from))
}

// Save adds the file of a VMM that has ended to the history.
func (l Log) Save() error {
	end := size(l.Live)
	start := max(0, end-Keep)
	data, err := readRange(l.Live, start, end)
	if err != nil || len(data) == 0 {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(l.History), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(l.History, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(data, size(l.History)+start)
	return errors.Join(err, file.Close(), Trim(l.History))
}

// Trim frees the space of all but a file's last Keep bytes. A writer may go on appending.
func Trim(path string) error {
	excess := size(path) - Keep
	if excess <= 0 {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, excess)
}
