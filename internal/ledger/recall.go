package ledger

import (
	"context"
	"slices"
)

// Sighting is the mark that an answer earns if it is seen, in a form that can
// outlive this process.
type Sighting struct {
	Family   string
	Seq      uint64
	ActionID string
	// Complete is true when the answer is upstream's, and not word of a doubt.
	Complete bool
	// Lost is for an Opaque, which is seen until it turns out not to be.
	Lost bool
}

func (s Sighting) ref() ref { return ref{s.Family, s.Seq} }

func (s Sighting) mark(f *familyMarks) {
	switch {
	case s.Lost:
		f.Seen.remove(s.Seq)
	case s.Complete:
		f.Seen.add(s.Seq)
		f.Told.remove(s.Seq)
	case !f.Seen.has(s.Seq):
		f.Told.add(s.Seq)
	}
}

// Recall marks the answers that the guest saw or lost under an earlier hostd, which may
// not have stored that. Call it before anything else.
func (e *Execution) Recall(ctx context.Context, sightings []Sighting) error {
	if len(sightings) == 0 {
		return nil
	}
	release, err := e.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	if _, err := e.sync(ctx, nil); err != nil || e.known.stale {
		return err
	}
	var unmarked []ref
	for _, s := range sightings {
		if f := e.view.marks.covering(s.ref()); f != nil && f.Seen.has(s.Seq) == s.Lost {
			unmarked = append(unmarked, s.ref())
		}
	}
	records, err := e.l.records(ctx, unmarked...)
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range sightings {
		if s.Family == e.session.ID && s.Seq <= e.known.desk.Last {
			e.view.postbag.answered.add(s.Seq) // see proposal.stub
			e.view.dirty = true
		}
		// Since etcd was put back from a backup, the number may be another action's.
		if slices.ContainsFunc(records, func(r *record) bool { return r.ID == s.ActionID }) {
			s.mark(e.view.marks.covering(s.ref()))
			e.view.dirty = true
		}
	}
	e.flushSoon()
	return nil
}
