package ledger

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"
)

// marks is what one guest knows: first of its own family, then of the families
// that it descends from through independent forks, nearest first.
type marks []*familyMarks

type familyMarks struct {
	Family string `json:"family"`
	// Head is the last action that concerns the guest. For an ancestor it is
	// fixed; for its own family it is the last at the time of reading.
	Head   uint64 `json:"head"`
	Seen   seqSet `json:"seen,omitempty"`
	Told   seqSet `json:"told,omitempty"`
	Waived seqSet `json:"waived,omitempty"`
	// Outbox is only ever in the first of a checkpoint's.
	Outbox *carried `json:"outbox,omitempty"`
}

// sessionMarks is the durable copy of a session's marks. The running execution
// alone changes Seen and Told; anyone may add to Waived.
type sessionMarks struct {
	// Begun identifies the call of Begin that these marks grew from.
	Begun string `json:"begun"`
	Marks marks  `json:"marks"`
	Used  Usage  `json:"used,omitzero"`
	// Answered has the proposals that a matching write no longer joins.
	Answered seqSet `json:"answered,omitempty"`
}

func (m marks) of(family string) *familyMarks {
	for _, f := range m {
		if f.Family == family {
			return f
		}
	}
	return nil
}

// covering returns the marks that apply to an action, or nil if it is no
// concern of this guest's.
func (m marks) covering(at ref) *familyMarks {
	if f := m.of(at.Family); f != nil && (f == m[0] || at.Seq <= f.Head) {
		return f
	}
	return nil
}

func (m marks) encode() (catalog.Marks, error) {
	text, err := catalog.Encode(m)
	if m.carried() != nil {
		// A release that knows no proposals must not start a session from these.
		text = archiveFormat + strings.TrimPrefix(text, plainFormat)
	}
	return catalog.Marks(text), err
}

func decodeMarks(raw catalog.Marks) (m marks, err error) {
	if len(raw) == 0 || string(raw) == "null" {
		return nil, nil
	}
	if rest, ok := bytes.CutPrefix(raw, []byte(archiveFormat)); ok && bytes.Contains(rest, []byte(`"outbox":`)) {
		raw = append([]byte(plainFormat), rest...)
	}
	return m, catalog.Decode([]byte("of a checkpoint's ledger marks"), raw, &m)
}

// loadMarks returns a session's durable marks, with its family's present head.
func (l *Ledger) loadMarks(ctx context.Context, s *catalog.Session) (stored[sessionMarks], error) {
	m, _, err := l.loadMarksAndDesk(ctx, s)
	return m, err
}

func (l *Ledger) loadMarksAndDesk(ctx context.Context, s *catalog.Session) (m stored[sessionMarks], d desk, _ error) {
	d = deskOf(s)
	kvs, err := l.read(ctx, append([]string{marksKey(s.ID), headKey(s.FamilyID)}, d.keys()...)...)
	if err != nil {
		return m, d, err
	}
	d, err = d.parse(kvs[2:])
	if err := errors.Join(err, decode(kvs[0], &m.value)); err != nil {
		return m, d, err
	}
	if len(m.value.Marks) == 0 {
		return m, d, notBegun(s)
	}
	own := m.value.Marks[0]
	m.revision, own.Seen = kvs[0].ModRevision, own.Seen.union(d.Granted)
	return m, d, decode(kvs[1], &own.Head)
}

func notBegun(s *catalog.Session) error {
	return api.Errorf(api.CodeWrongState, "session %q has not joined its ledger yet: start it first", s.Name)
}

// Marks returns the marks of a session that is not running.
func (l *Ledger) Marks(ctx context.Context, s *catalog.Session) (catalog.Marks, error) {
	m, d, err := l.loadMarksAndDesk(ctx, s)
	if err != nil {
		return nil, err
	}
	return m.value.Marks.carrying(&d, m.value.Answered, s.Staged()).encode()
}

// unseen ranges over the actions that are neither seen nor void, oldest first.
// It reads no run of seen ones, and stops after an error.
func (l *Ledger) unseen(ctx context.Context, m marks) iter.Seq2[*record, error] {
	return func(yield func(*record, error) bool) {
		for i := len(m) - 1; i >= 0; i-- {
			f := m[i]
			for next := f.Seen.nextAbsent(1); next <= f.Head; next = f.Seen.nextAbsent(next + pageSize) {
				page, err := l.coverUnseen(ctx, f, next, min(next+pageSize-1, f.Head))
				if err != nil {
					yield(nil, err)
					return
				}
				for _, r := range page {
					if r.State != api.ActionVoid && !f.Seen.has(r.Seq) && !yield(r, nil) {
						return
					}
				}
			}
		}
	}
}

// coverUnseen returns at least the unseen actions from first to last.
func (l *Ledger) coverUnseen(ctx context.Context, f *familyMarks, first, last uint64) ([]*record, error) {
	var refs []ref
	for seq := first; seq <= last; seq = f.Seen.nextAbsent(seq + 1) {
		refs = append(refs, ref{f.Family, seq})
	}
	last = refs[len(refs)-1].Seq
	// One range is cheaper than many keys, unless most of it is not wanted.
	if 2*uint64(len(refs)) > last-first {
		return l.span(ctx, f.Family, first, last)
	}
	return l.records(ctx, refs...)
}

// waivedAsSeen returns a copy of m with which unseen passes over the waived actions too.
func (m marks) waivedAsSeen() marks {
	passed := make(marks, len(m))
	for i, f := range m {
		passed[i] = &familyMarks{Family: f.Family, Head: f.Head, Seen: f.Seen.union(f.Waived)}
	}
	return passed
}

// Missed returns the first limit of the actions that had, or may have had, an
// effect and that the session has not seen, and how many there are in all.
func (l *Ledger) Missed(ctx context.Context, s *catalog.Session, limit int) ([]api.Action, int, error) {
	return l.missed(ctx, s, limit, nil)
}

func (l *Ledger) missed(ctx context.Context, s *catalog.Session, limit int, open map[ref]bool) ([]api.Action, int, error) {
	m, err := l.loadMarks(ctx, s)
	if err != nil {
		return nil, 0, err
	}
	// An action that is being answered is not missed.
	for at := range open {
		if f := m.value.Marks.covering(at); f != nil {
			f.Seen.add(at.Seq)
		}
	}
	var first []*record
	for r, err := range l.unseen(ctx, m.value.Marks) {
		if err != nil {
			return nil, 0, err
		}
		if r.binds() {
			first = append(first, r)
		}
		if len(first) > limit {
			break
		}
	}
	count := len(first)
	if count > limit {
		t, err := l.countUnseen(ctx, m.value.Marks)
		if err != nil {
			return nil, 0, err
		}
		first, count = first[:limit], max(t.binding, limit)
	}
	actions, err := l.describe(ctx, first...)
	return actions, count, err
}

// Since counts the actions, void ones aside, that a guest restored from c would
// not have seen.
func (l *Ledger) Since(ctx context.Context, c *catalog.Checkpoint) (int, error) {
	m, err := decodeMarks(c.Marks)
	if err != nil {
		return 0, err
	}
	if len(m) == 0 {
		m = marks{{Family: c.FamilyID}}
	}
	kvs, err := l.read(ctx, headKey(m[0].Family))
	if err != nil {
		return 0, err
	}
	if err := decode(kvs[0], &m[0].Head); err != nil {
		return 0, err
	}
	t, err := l.countUnseen(ctx, m)
	return t.all, err
}
