// Package logship lets a session's console and egress log follow it between hosts.
//
// Each host writes both to its own files, as a lone host does, and notes in a
// journal where each execution's stretch of them begins. In the background it puts
// the files' ends in the store, and lists that as its shipment in the session's
// [catalog.Logs]. A host replaces only its own shipment, so one that has lost the
// session can add its late lines and harm no other's. A reader puts every host's
// stretches in order of epoch, and takes its own from its files.
package logship

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/tasks"
)

// The logs, as they are numbered in a shipment.
const (
	console = iota
	egress
)

const maxStretches = 16

// unjournaled stands for what release 0.1.0 has left on a host. Its epoch keeps that release's offsets good.
var unjournaled = catalog.Stretch{Epoch: 1, LastEpoch: 1}

// A Source is one kind of log, as this host has it. It only grows at its end, and keeps a bounded part.
type Source interface {
	// Extent returns the positions between which it can be read.
	Extent(sessionID string) (start, end int64)
	ReadAt(sessionID string, p []byte, position int64) error
}

// Config is what a Shipper works with.
type Config struct {
	HostID  string
	Catalog *catalog.Catalog
	Store   *store.Store
	Tasks   *tasks.Group
	// Dir has a journal for each session, named ID.journal.
	Dir             string
	Console, Egress Source
	// OwnEgress pages this host's egress log alone, by the cursors that release 0.1.0 gave out.
	OwnEgress func(sessionID, cursor string) (api.Page[api.EgressEntry], error)
	// IsUp reports whether another host may yet ship more.
	IsUp func(ctx context.Context, hostID string) bool
}

// A Shipper ships and reads one host's logs. It is safe for concurrent use. Only its readers wait for etcd or the store.
type Shipper struct {
	Config
	sources [2]Source
	ended   chan struct{}

	// files is held to write or remove a journal's file.
	files sync.Mutex

	mu sync.Mutex
	// watched has the sessions that may have something to ship.
	watched map[string]*journal

	// gaveUp has the time, by host ID, at which a reader last waited for that host in vain.
	gaveUp sync.Map
}

// journal is one session's. Its exported fields are its file, and Shipper.mu guards all.
type journal struct {
	Project   string            `json:"project"`
	Stretches []catalog.Stretch `json:"stretches"`

	// changes counts those to Stretches, and saved and shipped are what it was at the time.
	changes, saved, shipped int
	shippedEnd              [2]int64
	changedAt, due          time.Time
}

// New returns a Shipper, which ships nothing until Run is called.
func New(config Config) *Shipper {
	return &Shipper{Config: config, sources: [2]Source{config.Console, config.Egress}, ended: make(chan struct{}, 1), watched: map[string]*journal{}}
}

func (s *Shipper) path(sessionID string) string { return filepath.Join(s.Dir, sessionID+".journal") }

// journalOf is called with mu held.
func (s *Shipper) journalOf(sessionID string) *journal {
	if j := s.watched[sessionID]; j != nil {
		return j
	}
	j := new(journal)
	if err := catalog.LoadFile(s.path(sessionID), j); err != nil {
		s.Tasks.Report("read the journal of a session's logs", sessionID, err)
		return new(journal)
	}
	return j
}

func (s *Shipper) ends(sessionID string) (ends [2]int64) {
	for log, source := range s.sources {
		_, ends[log] = source.Extent(sessionID)
	}
	return ends
}

// change has a session looked at soon, unless it has never run here.
func (s *Shipper) change(sessionID string, apply func(*journal)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.journalOf(sessionID)
	apply(j)
	if len(j.Stretches) > 0 {
		j.changes, j.changedAt, j.due = j.changes+1, time.Now(), time.Time{}
		s.watched[sessionID] = j
	}
}

// Begin is called before an execution's lines join the Sources, and again if it is adopted.
func (s *Shipper) Begin(session *catalog.Session) {
	next := catalog.Stretch{
		Epoch: session.Epoch, LastEpoch: session.Epoch, ExecutionID: session.ExecutionID, Began: time.Now().UTC(), From: s.ends(session.ID), Open: true,
	}
	s.change(session.ID, func(j *journal) {
		switch n := len(j.Stretches); {
		case n == 0 && next.Epoch > unjournaled.Epoch && next.From[console] > 0:
			j.Stretches = []catalog.Stretch{unjournaled}
		case n == 0:
			next.From = [2]int64{} // the gateway may have logged since the guest woke
		case j.Stretches[n-1].ExecutionID == next.ExecutionID:
			return
		case j.Stretches[n-1].Open:
			j.Stretches[n-1].Open, j.Stretches[n-1].Cut = false, true
		}
		j.Project, j.Stretches = session.Project, shorten(append(j.Stretches, next))
	})
}

// shorten joins the two stretches that are closest in epoch, and so least likely to have another host's between them.
func shorten(all []catalog.Stretch) []catalog.Stretch {
	if len(all) <= maxStretches {
		return all
	}
	gap := func(i int) int64 { return all[i].Epoch - all[i-1].LastEpoch }
	best := 1
	for i := 2; i < len(all)-1; i++ {
		if gap(i) < gap(best) {
			best = i
		}
	}
	first, second := &all[best-1], all[best]
	first.LastEpoch, first.ExecutionID, first.Cut = second.LastEpoch, second.ExecutionID, first.Cut || second.Cut
	return slices.Delete(all, best, best+1)
}

// End is called once the Console has all that a session's execution printed.
func (s *Shipper) End(sessionID string) { s.end(sessionID, false) }

// Cut is End for an execution that was lost with this host.
func (s *Shipper) Cut(sessionID string) { s.end(sessionID, true) }

func (s *Shipper) end(sessionID string, cut bool) {
	s.change(sessionID, func(j *journal) {
		if n := len(j.Stretches); n > 0 {
			last := &j.Stretches[n-1]
			last.Open, last.Cut = false, last.Cut || cut
		}
	})
	select {
	case s.ended <- struct{}{}:
	default:
	}
}

// Resume ships what the previous hostd did not. It returns the session's last stretch here, which is zero if it has none.
func (s *Shipper) Resume(sessionID string) (last catalog.Stretch) {
	s.change(sessionID, func(j *journal) {
		if n := len(j.Stretches); n > 0 {
			last, j.saved = j.Stretches[n-1], j.saved+1
		}
	})
	return last
}

// Forget is for a session that has been deleted.
func (s *Shipper) Forget(sessionID string) {
	s.files.Lock()
	defer s.files.Unlock()
	s.mu.Lock()
	delete(s.watched, sessionID)
	s.mu.Unlock()
	if err := os.Remove(s.path(sessionID)); !errors.Is(err, fs.ErrNotExist) {
		s.Tasks.Report("remove the journal of a session's logs", sessionID, err)
		// A host of release 0.1.0 that deletes a session leaves this record.
		s.Tasks.Go(func() {
			s.Tasks.Report("remove a session's shipped logs", sessionID, s.Catalog.RemoveLogs(s.Tasks.Context(), sessionID))
		})
	}
}

// save writes the file of j from a copy of it, unless the session has been forgotten.
func (s *Shipper) save(sessionID string, j *journal, copied journal) error {
	s.files.Lock()
	defer s.files.Unlock()
	s.mu.Lock()
	forgotten := s.watched[sessionID] != j
	j.saved = copied.changes
	s.mu.Unlock()
	if forgotten {
		return nil
	}
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	return catalog.SaveFile(s.path(sessionID), copied)
}
