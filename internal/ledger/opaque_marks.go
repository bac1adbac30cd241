package ledger

import "context"

// Opaque is an action that stands for traffic which the ledger cannot read. It has
// no answer, and is never replayed or in doubt: all that it does is hold its lane for
// guests that have missed it.
//
// The guest that claimed it has seen it from the start, since it watches that traffic
// as it goes. Only a guest whose connection is taken away in mid-exchange has not.
// It is safe for concurrent use.
type Opaque struct {
	e      *Execution
	record *record
	// ticket is open from LeaveOut until PutBack. The Execution's mu guards it.
	ticket *ticket
}

// ID returns the action's.
func (o *Opaque) ID() string { return o.record.ID }

// Loss returns the mark that Lose would make.
func (o *Opaque) Loss() Sighting {
	return Sighting{Family: o.record.FamilyID, Seq: o.record.Seq, ActionID: o.record.ID, Lost: true}
}

// LeaveOut takes the action out of the marks, for a snapshot or for the session's
// next execution. It does not hold this one.
func (o *Opaque) LeaveOut() {
	o.e.mu.Lock()
	defer o.e.mu.Unlock()
	if o.e.view.marks[0].Seen.has(o.record.Seq) {
		o.ticket = o.e.openTicket(context.Background(), o.record, nil)
		o.mark((*seqSet).remove)
	}
}

// PutBack undoes LeaveOut, unless the action has been lost since.
func (o *Opaque) PutBack() {
	o.e.mu.Lock()
	defer o.e.mu.Unlock()
	if o.ticket != nil && o.ticket.close() {
		o.mark((*seqSet).add)
	}
}

// Lose makes the action one that this guest has missed, for good.
func (o *Opaque) Lose() {
	o.e.mu.Lock()
	defer o.e.mu.Unlock()
	if o.ticket != nil {
		o.ticket.close()
	}
	o.mark((*seqSet).remove)
}

// mark is for a caller who holds mu.
func (o *Opaque) mark(change func(seen *seqSet, seq uint64)) {
	o.e.view.mark(o.record, func(f *familyMarks) { change(&f.Seen, o.record.Seq) })
	o.e.flushSoon()
}
