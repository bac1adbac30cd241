package egresslog

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
)

// stride is the room that a segment has when a log is read as one stream: enough for
// the line that filled it. Line breaks pad the rest, so a position never changes its meaning.
const stride = segmentBytes + 16<<10

// Extent returns the positions between which a session's log can be read.
func (l *Logs) Extent(sessionID string) (start, end int64) {
	dir, err := l.dir(sessionID)
	if err != nil {
		return 0, 0
	}
	numbers, _ := segments(dir) // Page reports why there are none
	if len(numbers) == 0 {
		return 0, 0
	}
	last := numbers[len(numbers)-1]
	start, end = int64(max(numbers[0], last-1))*stride, int64(last)*stride
	if info, err := os.Stat(segmentPath(dir, last)); err == nil {
		end += min(info.Size(), stride)
	}
	return start, end
}

// ReadAt fills p from a position within the Extent. What has been dropped since reads as empty lines.
func (l *Logs) ReadAt(sessionID string, p []byte, position int64) error {
	dir, err := l.dir(sessionID)
	if err != nil {
		return err
	}
	for len(p) > 0 {
		data, err := os.ReadFile(segmentPath(dir, int(position/stride)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		skip := position % stride
		part := p[:min(int64(len(p)), stride-skip)]
		n := copy(part, data[min(skip, int64(len(data))):])
		copy(part[n:], bytes.Repeat([]byte{'\n'}, len(part)-n))
		p, position = p[len(part):], position+int64(len(part))
	}
	return nil
}
