package ledger

import (
	"context"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// ticket stands for a request while it is open: from when an action is chosen
// to answer it until that answer is seen or lost.
type ticket struct {
	e      *Execution
	view   *view
	at     ref
	print  string
	gone   func() bool
	closed chan struct{}
	detach func() bool
	// refused is set once the answer is known to be a refusal.
	refused bool
}

// openTicket ties a request to an action until ctx ends. The caller holds mu.
func (e *Execution) openTicket(ctx context.Context, r *record, gone func() bool) *ticket {
	t := &ticket{e: e, view: e.view, at: r.ref(), print: r.Fingerprint, gone: gone, closed: make(chan struct{})}
	t.view.open[t.at] = append(t.view.open[t.at], t)
	t.view.twins[t.print] = append(t.view.twins[t.print], t)
	t.detach = context.AfterFunc(ctx, t.lose)
	return t
}

func (t *ticket) lose() {
	t.e.mu.Lock()
	defer t.e.mu.Unlock()
	t.close()
}

// close reports whether the ticket was still open. The caller holds mu.
func (t *ticket) close() bool {
	if !drop(t.view.open, t.at, t) {
		return false
	}
	drop(t.view.twins, t.print, t)
	t.detach()
	close(t.closed)
	return true
}

func drop[K comparable](lists map[K][]*ticket, key K, t *ticket) bool {
	i := slices.Index(lists[key], t)
	if i < 0 {
		return false
	}
	lists[key] = slices.Delete(lists[key], i, i+1)
	if len(lists[key]) == 0 {
		delete(lists, key)
	}
	return true
}

// dropAbandoned closes the tickets whose guests have left. Otherwise a request
// could pass an action that its sender gave up on a moment before.
func (v *view) dropAbandoned() {
	var abandoned []*ticket
	for _, tickets := range v.open {
		for _, t := range tickets {
			if t.gone != nil && t.gone() {
				abandoned = append(abandoned, t)
			}
		}
	}
	for _, t := range abandoned {
		t.close()
	}
}

// Answer is what to tell a guest about an action. Exactly one of Response,
// Refusal and ProposalID is set.
//
// The request stays open until Seen or Lost is called, or the context given to
// Do ends, which counts as Lost.
type Answer struct {
	Action   api.Action
	Response *api.Response
	Refusal  *api.Refusal
	// ProposalID is for a write that was staged, whose protocol makes up its answer. There is then no Action.
	ProposalID string
	// Replayed is true when Response is to an earlier request.
	Replayed bool

	*Receipt
}

func (t *ticket) respond(r *record, resp *api.Response, replayed bool) *Answer {
	return &Answer{Action: r.public(), Response: resp, Replayed: replayed, Receipt: &Receipt{ticket: t, record: r, complete: true}}
}

func (t *ticket) refuse(r *record, refusal *api.Refusal) *Answer {
	t.e.mu.Lock()
	defer t.e.mu.Unlock()
	t.refused = true
	return &Answer{Action: r.public(), Refusal: refusal, Receipt: &Receipt{ticket: t, record: r}}
}

// Receipt settles an Answer. It holds no body, so it is cheap to keep.
type Receipt struct {
	ticket *ticket
	record *record
	// complete is true when the answer is upstream's, and not word of a doubt.
	complete bool
	// marked is true when this answer made the action seen.
	marked bool
	onLost func()
}

// Sighting returns the mark that Seen would make.
func (a *Receipt) Sighting() Sighting {
	return Sighting{Family: a.record.FamilyID, Seq: a.record.Seq, ActionID: a.record.ID, Complete: a.complete}
}

// OnLost has notify called, perhaps more than once, whenever the answer turns out
// to be lost. It must not call the Receipt.
func (a *Receipt) OnLost(notify func()) {
	a.ticket.e.mu.Lock()
	defer a.ticket.e.mu.Unlock()
	a.onLost = notify
}

func (a *Receipt) notifyLost() {
	if a.onLost != nil {
		a.onLost()
	}
}

// Seen notes that the answer reached the guest, unless it is already lost.
func (a *Receipt) Seen() {
	t, r := a.ticket, a.record
	t.e.mu.Lock()
	defer t.e.mu.Unlock()
	if !t.close() {
		a.notifyLost()
		return
	}
	if r.intent != "" {
		a.marked = true
		t.view.sawProvisional(r)
		t.e.flushSoon()
		return
	}
	if f := t.view.marks.covering(t.at); f == nil || f.Seen.has(r.Seq) {
		return
	}
	a.marked = a.complete
	t.view.mark(r, a.Sighting().mark)
	t.e.flushSoon()
}

// Lost notes that the guest did not take the answer. It also undoes Seen, for a
// guest that says so afterwards.
func (a *Receipt) Lost() {
	t, r := a.ticket, a.record
	t.e.mu.Lock()
	defer t.e.mu.Unlock()
	t.close()
	a.notifyLost()
	if a.marked && r.intent != "" {
		a.marked, t.view.dirty = false, true
		t.view.postbag.reopen(r.intent, r.Seq)
		t.e.flushSoon()
	}
	if a.marked && r.State != api.ActionVoid {
		a.marked = false
		t.view.mark(r, func(f *familyMarks) { f.Seen.remove(r.Seq) })
		t.e.flushSoon()
	}
}
