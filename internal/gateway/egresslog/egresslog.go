// Package egresslog keeps the latest of the gateway's verdicts for each session.
//
// A session has a directory of segments named NUMBER.v1.jsonl, with one
// api.EgressEntry on each line. When a segment is full the next is begun, and
// all but those two are removed. Nothing is synced: a crash may lose the end.
package egresslog

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

const (
	segmentBytes = 1 << 20
	segmentName  = "%08d.v1.jsonl"
	pageSize     = 200
)

// Logs holds the logs under one directory. It is safe for concurrent use.
type Logs struct {
	Dir string

	sessions sync.Map // ID → *Log
}

// Log is one session's log.
type Log struct {
	dir string

	mu      sync.Mutex
	segment int
}

func (l *Logs) dir(sessionID string) (string, error) {
	if !api.IsID(sessionID) {
		return "", api.Errorf(api.CodeInvalid, "%q is not the ID of a session", sessionID)
	}
	return filepath.Join(l.Dir, sessionID), nil
}

func segments(dir string) (numbers []int, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		var number, version int
		if _, err := fmt.Sscanf(entry.Name(), "%d.v%d.jsonl", &number, &version); err != nil {
			continue
		}
		if version != 1 {
			return nil, api.Errorf(api.CodeIncompatible, "egress log %s has format %d, and this Cairn reads 1: upgrade hostd", dir, version)
		}
		numbers = append(numbers, number)
	}
	return numbers, err
}

// Open returns a session's log, to be added to.
func (l *Logs) Open(sessionID string) (*Log, error) {
	dir, err := l.dir(sessionID)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	numbers, err := segments(dir)
	if err != nil {
		return nil, err
	}
	log := &Log{dir: dir}
	if len(numbers) > 0 {
		log.segment = numbers[len(numbers)-1]
	}
	shared, _ := l.sessions.LoadOrStore(sessionID, log)
	return shared.(*Log), nil
}

// Remove deletes a session's log. Adding to it afterwards does nothing.
func (l *Logs) Remove(sessionID string) error {
	dir, err := l.dir(sessionID)
	if err != nil {
		return err
	}
	log, ok := l.sessions.LoadAndDelete(sessionID)
	if ok {
		log.(*Log).mu.Lock()
		defer log.(*Log).mu.Unlock()
	}
	return os.RemoveAll(dir)
}

// Dir is the session's directory. Other files may be kept there, and go with it.
func (l *Log) Dir() string { return l.dir }

func segmentPath(dir string, number int) string {
	return filepath.Join(dir, fmt.Sprintf(segmentName, number))
}

// Add appends an entry.
func (l *Log) Add(entry api.EgressEntry) error {
	line, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	f, err := os.OpenFile(segmentPath(l.dir, l.segment), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	_, err = f.Write(append(line, '\n'))
	if size, _ := f.Seek(0, io.SeekCurrent); size >= segmentBytes {
		_ = os.Remove(segmentPath(l.dir, l.segment-1)) // the first has none before it
		l.segment++
	}
	return errors.Join(err, f.Close())
}

// Page returns entries from cursor on, oldest first. A cursor into a part that
// has been dropped goes on from the oldest entry left.
func (l *Logs) Page(sessionID, cursor string) (api.Page[api.EgressEntry], error) {
	page := api.Page[api.EgressEntry]{Items: []api.EgressEntry{}}
	var (
		from   int
		offset int64
	)
	_, err := fmt.Sscanf(cursor, "%d-%d", &from, &offset)
	if cursor != "" && (err != nil || offset < 0) {
		return page, api.Errorf(api.CodeInvalid, "cursor %q did not come from this list", cursor)
	}
	dir, err := l.dir(sessionID)
	if err != nil {
		return page, err
	}
	numbers, err := segments(dir)
	for _, number := range numbers {
		if number > from {
			offset = 0
		}
		if number >= from && page.NextCursor == "" {
			err = errors.Join(err, fill(&page, dir, number, offset))
		}
	}
	return page, err
}

func fill(page *api.Page[api.EgressEntry], dir string, number int, offset int64) error {
	f, err := os.Open(segmentPath(dir, number))
	if errors.Is(err, fs.ErrNotExist) {
		return nil // dropped a moment ago
	}
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	lines := bufio.NewScanner(io.NewSectionReader(f, offset, 2*segmentBytes))
	for ; lines.Scan(); offset += int64(len(lines.Bytes())) + 1 {
		if len(page.Items) == pageSize {
			page.NextCursor = fmt.Sprintf("%d-%d", number, offset)
			return nil
		}
		// A line that a crash cut short is passed over.
		if entry := (api.EgressEntry{}); json.Unmarshal(lines.Bytes(), &entry) == nil {
			page.Items = append(page.Items, entry)
		}
	}
	return lines.Err()
}
