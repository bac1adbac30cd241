package ledger

import (
	"cmp"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// view is one execution's picture of its family: its marks, and the actions
// that it has not seen, indexed so that a decision never walks the history.
// Of the archived ones, it has only those that a search has brought in.
//
// A record here may be out of date, but only on the safe side: as an action
// moves on, it never comes to hold or answer more than it did.
type view struct {
	marks     marks
	used      Usage
	postbag   postbag
	sessionID string
	// couriered is the session's timeline, for a courier, which takes every staged write in that for answered.
	couriered seqSet
	// dirty is true when marks or used has changed since they were last stored.
	dirty bool

	unseen  map[ref]*record
	byPrint index[string]
	byKey   index[string]
	alike   likenesses
	// holders has each action that may hold a request, under its lane and again
	// under its origin, so that renaming a lane lifts no hold.
	holders map[place]index[group]

	// unfinished has the commands under once that are running or in doubt.
	unfinished map[ref]*record
	// bytes is about the memory that all of these take.
	bytes int64

	// open has the requests being answered, by the action that answers them.
	open map[ref][]*ticket
	// twins has the same requests, by fingerprint.
	twins map[string][]*ticket
}

type place struct{ lane, origin string }

func places(lane, origin string) [2]place { return [2]place{{lane: lane}, {origin: origin}} }

// group gathers the actions that a request can pass over together.
type group struct {
	scope string
	// method and path are set for actions that the guest was told about.
	method, path string
}

func newView(m marks) *view {
	v := &view{marks: m, unseen: map[ref]*record{}, open: map[ref][]*ticket{}, twins: map[string][]*ticket{}}
	v.reindex()
	return v
}

// reindex must follow any change to the marks that did not go through mark.
func (v *view) reindex() {
	v.byPrint, v.byKey, v.holders = index[string]{}, index[string]{}, map[place]index[group]{}
	v.alike = likenesses{index[string]{}}
	v.unfinished, v.bytes = map[ref]*record{}, 0
	for _, r := range v.sorted() {
		v.insert(r)
	}
}

func (v *view) sorted() []*record {
	all := make([]*record, 0, len(v.unseen))
	for _, r := range v.unseen {
		all = append(all, r)
	}
	slices.SortFunc(all, byAge)
	return all
}

func (v *view) told(r *record) bool   { return v.marks.of(r.FamilyID).Told.has(r.Seq) }
func (v *view) waived(r *record) bool { return v.marks.of(r.FamilyID).Waived.has(r.Seq) }

// missed is false for an unseen action whose answer is on its way. That may be its
// provisional one, since a promotion can finish a write before the guest is known to have read that.
func (v *view) missed(r *record) bool {
	if at := r.Proposal; at != nil && r.State == api.ActionDone && len(v.open[ref{at.Session, at.Seq}]) > 0 {
		return false
	}
	return len(v.open[r.ref()]) == 0
}

// learn takes in a version of an action, and reports whether it was news.
func (v *view) learn(r *record) bool {
	f, known := v.marks.covering(r.ref()), v.unseen[r.ref()]
	if f == nil || f.Seen.has(r.Seq) || known != nil && known.modified >= r.modified {
		return false
	}
	// A void action counts as seen, which keeps the marks in few runs. So does
	// one with no answer to give, once the guest knows that and it is released.
	// So does one whose provisional answer it has had.
	if r.State == api.ActionVoid || r.State == api.ActionDone && v.adopts(r) || r.Release != nil && !r.Answered && v.told(r) {
		v.mark(r, func(f *familyMarks) { f.Seen.add(r.Seq); f.Told.remove(r.Seq) })
		return true
	}
	if known != nil {
		v.remove(known)
	}
	v.insert(r)
	return true
}

// mark changes the marks on one action.
func (v *view) mark(r *record, change func(*familyMarks)) {
	f := v.marks.covering(r.ref())
	if f == nil {
		return
	}
	if known := v.unseen[r.ref()]; known != nil {
		v.remove(known)
		if known.modified > r.modified {
			r = known
		}
	}
	change(f)
	v.dirty = true
	if !f.Seen.has(r.Seq) {
		v.insert(r)
	}
}

func (v *view) groupOf(r *record) group {
	if v.told(r) {
		return group{r.ScopeSum, r.Method, r.Path}
	}
	return group{scope: r.ScopeSum}
}

func (v *view) insert(r *record) {
	v.unseen[r.ref()] = r
	v.bytes += r.bytes()
	if r.ByGuest && r.unknown() {
		v.unfinished[r.ref()] = r
	}
	if !v.adopts(r) {
		v.byPrint.add(r.Fingerprint, r)
		v.alike.insert(r, v.mayHold(r))
	}
	if !v.mayHold(r) {
		return
	}
	if r.KeySum != "" {
		v.byKey.add(r.KeySum, r)
	}
	for _, p := range places(r.Lane, r.Origin) {
		if v.holders[p] == nil {
			v.holders[p] = index[group]{}
		}
		v.holders[p].add(v.groupOf(r), r)
	}
}

func (v *view) remove(r *record) {
	delete(v.unseen, r.ref())
	delete(v.unfinished, r.ref())
	v.bytes -= r.bytes()
	v.byPrint.remove(r.Fingerprint, r)
	v.byKey.remove(r.KeySum, r)
	v.alike.drop(r)
	for _, p := range places(r.Lane, r.Origin) {
		v.holders[p].remove(v.groupOf(r), r)
		if len(v.holders[p]) == 0 {
			delete(v.holders, p)
		}
	}
}

// index keeps lists of records, oldest first.
type index[K comparable] map[K][]*record

func byAge(a, b *record) int {
	return cmp.Or(cmp.Compare(a.Ancestors, b.Ancestors), cmp.Compare(a.Seq, b.Seq))
}

func (x index[K]) add(key K, r *record) {
	i, _ := slices.BinarySearchFunc(x[key], r, byAge)
	x[key] = slices.Insert(x[key], i, r)
}

func (x index[K]) remove(key K, r *record) {
	list := x[key]
	switch i, found := slices.BinarySearchFunc(list, r, byAge); {
	case !found:
	case len(list) == 1:
		delete(x, key)
	case i == 0: // replays go oldest first, and should not move the whole list
		list[0], x[key] = nil, list[1:]
	default:
		x[key] = slices.Delete(list, i, i+1)
	}
}
