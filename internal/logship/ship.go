package logship

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

const (
	// interval is the least time between two looks at a running session.
	interval = 5 * time.Second
	// bytesPerSecond spaces out the shipments of a guest that floods its logs, since each leaves garbage in the store.
	bytesPerSecond = 32 << 10
	// linger is how long a session is watched after it has stopped, as a send that it began may still be logged.
	linger = 5 * time.Minute
	// passLimit bounds how long a pin is held, and lastPassLimit how long hostd's exit is put off.
	passLimit, lastPassLimit = 30 * time.Second, 5 * time.Second
	atOnce                   = 4
	// The latest keptHosts keep their lines. Of as many again, it is still known that they had some.
	keptHosts = 4
)

var (
	errUnchanged    = errors.New("it has been shipped already")
	errNeedsStoring = errors.New("it has new lines")
)

// Run ships until hostd stops, and then once more.
func (s *Shipper) Run() {
	ctx, tick := s.Tasks.Context(), time.NewTicker(time.Second)
	defer tick.Stop()
	var lastWarning time.Time
	for ctx.Err() == nil {
		select {
		case <-tick.C:
		case <-s.ended:
		case <-ctx.Done():
			continue
		}
		if err := s.pass(ctx, passLimit, false); err != nil && ctx.Err() == nil && time.Since(lastWarning) > time.Minute {
			lastWarning = time.Now()
			s.Tasks.Log.Warn("could not ship sessions' logs, and will keep trying", "error", err)
		}
	}
	if err := s.pass(context.WithoutCancel(ctx), lastPassLimit, true); err != nil {
		s.Tasks.Log.Warn("could not ship sessions' logs, which the next hostd will do", "error", err)
	}
}

// pass ships each session that has something new, and is due unless all is set.
func (s *Shipper) pass(ctx context.Context, limit time.Duration, all bool) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	// They share one pin, which is taken when the first has bytes to store.
	unpin := func() {}
	defer func() { unpin() }()
	pinned := sync.OnceValues(func() (context.Context, error) {
		ctx, release, err := s.Catalog.Pinned(ctx, s.HostID)
		if err == nil {
			unpin = func() {
				if s.Catalog.UnpinNow(ctx) != nil {
					release() // which keeps trying
				}
			}
		}
		return ctx, err
	})
	s.mu.Lock()
	due := maps.Clone(s.watched)
	maps.DeleteFunc(due, func(_ string, j *journal) bool { return !all && time.Now().Before(j.due) })
	s.mu.Unlock()
	var group errgroup.Group
	group.SetLimit(atOnce)
	for id, j := range due {
		group.Go(func() error { return s.look(ctx, pinned, id, j) })
	}
	return group.Wait()
}

func (s *Shipper) look(ctx context.Context, pinned func() (context.Context, error), id string, j *journal) (err error) {
	s.mu.Lock()
	j.due = time.Now().Add(interval)
	seen := *j
	seen.Stretches = slices.Clone(j.Stretches)
	s.mu.Unlock()
	if seen.saved != seen.changes {
		s.Tasks.Report("write the journal of a session's logs", id, s.save(id, j, seen))
	}
	ends, stored := s.ends(id), int64(0)
	if seen.shipped != seen.changes || seen.shippedEnd != ends {
		stored, err = s.ship(ctx, pinned, id, seen, ends)
	}
	if err != nil && !api.HasCode(err, api.CodeNotFound) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	j.shipped, j.shippedEnd = seen.changes, ends
	switch {
	case j.changes != seen.changes:
	case !seen.Stretches[len(seen.Stretches)-1].Open && time.Since(j.changedAt) > linger:
		delete(s.watched, id)
	case stored > 0:
		j.due = time.Now().Add(max(interval, time.Duration(stored/bytesPerSecond)*time.Second))
	}
	return nil
}

// ship returns how many new bytes it stored. With none, it takes no pin and writes no pack.
func (s *Shipper) ship(ctx context.Context, pinned func() (context.Context, error), id string, j journal, ends [2]int64) (stored int64, _ error) {
	var fresh *catalog.Shipment
	replace := func(logs *catalog.Logs) error {
		own := catalog.Shipment{HostID: s.HostID}
		if i := slices.IndexFunc(logs.Shipments, func(other catalog.Shipment) bool { return other.HostID == s.HostID }); i >= 0 {
			own = logs.Shipments[i]
			logs.Shipments = slices.Delete(logs.Shipments, i, i+1)
		}
		switch {
		case fresh != nil:
			for log := range ends {
				stored += max(0, fresh.End[log]-max(fresh.Start[log], own.End[log]))
			}
			own = *fresh
		case own.End != ends && !hasMore(own, j, ends):
			return errNeedsStoring
		case slices.EqualFunc(own.Stretches, j.Stretches, func(a, b catalog.Stretch) bool {
			return a.LastEpoch == b.LastEpoch && a.Open == b.Open && a.Cut == b.Cut
		}):
			return errUnchanged
		}
		own.At, own.Stretches = time.Now().UTC(), j.Stretches
		logs.Shipments = prune(append(logs.Shipments, own))
		return nil
	}
	err := s.Catalog.ChangeLogs(ctx, j.Project, id, replace)
	if errors.Is(err, errUnchanged) {
		return 0, nil
	}
	if !errors.Is(err, errNeedsStoring) {
		return 0, err
	}
	if ctx, err = pinned(); err != nil {
		return 0, err
	}
	if fresh, err = s.put(ctx, id, ends); err != nil {
		return 0, err
	}
	err = s.Catalog.ChangeLogs(ctx, j.Project, id, replace)
	return stored, err
}

// hasMore reports whether a shipment has lines that a power cut has taken from the files, and lacks none.
func hasMore(own catalog.Shipment, j journal, ends [2]int64) bool {
	n := len(own.Stretches)
	return n > 0 && own.Stretches[n-1].LastEpoch == j.Stretches[len(j.Stretches)-1].LastEpoch && own.End[console] >= ends[console] && own.End[egress] >= ends[egress]
}

// put stores both logs up to ends. Each byte keeps its place within a chunk, so the store writes only the chunks that are new.
func (s *Shipper) put(ctx context.Context, id string, ends [2]int64) (_ *catalog.Shipment, err error) {
	roundUp := func(n int64) int64 { return (n + store.ChunkSize - 1) / store.ChunkSize * store.ChunkSize }
	shipment := &catalog.Shipment{HostID: s.HostID, End: ends}
	var data []byte
	for log, source := range s.sources {
		start, end := source.Extent(id)
		if end < ends[log] {
			return nil, errors.New("a session's log has just shrunk") // as its execution ends, before its console is saved
		}
		start = min(roundUp(start), ends[log])
		offset, size := int64(len(data)), ends[log]-start
		data = append(data, make([]byte, roundUp(size))...)
		if err := source.ReadAt(id, data[offset:offset+size], start); err != nil {
			return nil, err
		}
		shipment.Start[log], shipment.Offset[log] = start, offset
	}
	shipment.Image, err = s.Store.Put(ctx, bytes.NewReader(data))
	return shipment, err
}

func prune(all []catalog.Shipment) []catalog.Shipment {
	all = slices.DeleteFunc(all, func(s catalog.Shipment) bool { return len(s.Stretches) == 0 })
	latest := func(s catalog.Shipment) int64 { return s.Stretches[len(s.Stretches)-1].LastEpoch }
	slices.SortFunc(all, func(a, b catalog.Shipment) int { return cmp.Compare(latest(b), latest(a)) })
	for i := keptHosts; i < len(all); i++ {
		all[i].Image, all[i].Start = store.Image{}, all[i].End
	}
	return all[:min(len(all), 2*keptHosts)]
}
