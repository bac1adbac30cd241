package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/ledger/fields"
)

// maxNamedFields bounds the fields that a hold names.
const maxNamedFields = 10

// nearest is the holder that is most like a held write, and how they differ, as
// api.Difference describes. It is stored with the hold.
type nearest struct {
	At         ref      `json:"at"`
	ActionID   string   `json:"action_id"`
	Fields     []string `json:"fields,omitempty"`
	MoreFields int      `json:"more_fields,omitempty"`
	Parts      []string `json:"parts,omitempty"`
}

// distance orders holders by how unlike a write they are. It counts, with the
// weightiest first, what differs in where they went, in their operations, whether
// their fields are unknown, and the parts and the fields that differ.
type distance [5]int

// oneField is the least distance, but for a difference that fields do not show.
var oneField = distance{4: 1}

func (d distance) less(other distance) bool { return slices.Compare(d[:], other[:]) < 0 }

// findNearest reads the content of at most maxListed holders, for at most one call's
// time, and without the turn. If it cannot read one, it says less.
func (l *Ledger) findNearest(ctx context.Context, q *query, holders []*record) (best *nearest) {
	// The hold is recorded even if the guest has left.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.cfg.Timing.Call)
	defer cancel()
	var least distance
	for _, r := range holders {
		n, d := l.measure(ctx, q, r)
		if best == nil || d.less(least) {
			best, least = n, d
		}
		if !oneField.less(least) {
			break
		}
	}
	return best
}

func (l *Ledger) measure(ctx context.Context, q *query, r *record) (*nearest, distance) {
	n := &nearest{At: r.ref(), ActionID: r.ID}
	differ := func(part, mine, theirs string) int {
		if mine == theirs {
			return 0
		}
		n.Parts = append(n.Parts, part)
		return 1
	}
	place := differ("method", q.Method, r.Method) + differ("origin", q.Origin, r.Origin) + differ("path", q.Path, r.Path)
	operation := differ("operation", q.Operation, r.Operation)
	unknown := distance{place, operation, 1}
	// The fields of a request to somewhere else mean other things.
	if place > 0 || q.Content == nil || q.Content.Fields == nil || ctx.Err() != nil {
		return n, unknown
	}
	theirs, err := l.getContent(ctx, r)
	if err != nil {
		l.cfg.Log.Warn("ledger: could not read a recorded request", "action", r.ID, "error", err)
	}
	if theirs == nil || theirs.Fields == nil {
		return n, unknown
	}
	selectors, parts := fields.Compare(q.Content.Fields, theirs.Fields)
	named := min(len(selectors), maxNamedFields)
	n.Fields, n.MoreFields, n.Parts = selectors[:named], len(selectors)-named, append(n.Parts, parts...)
	return n, distance{place, operation, 0, len(parts), len(selectors)}
}

func (n *nearest) public() *api.Difference {
	return &api.Difference{ActionID: n.ActionID, Fields: n.Fields, MoreFields: n.MoreFields, Parts: n.Parts}
}

// explain adds to a hold's refusal, whose message has named its first action.
func (n *nearest) explain(refusal *api.Refusal) *api.Refusal {
	refusal.Nearest = n.public()
	switch summary := refusal.Nearest.Summary(); {
	case summary != "" && n.ActionID != refusal.Actions[0].ID:
		refusal.Message += fmt.Sprintf(" It is most like another that you missed, action %s, and differs from that in %s.", n.ActionID, summary)
	case len(n.Fields) > 0:
		refusal.Message += fmt.Sprintf(" It differs from that write in %s.", summary)
	}
	return refusal
}

// passed reports whether the action has since been seen or waived, so that it explains
// nothing. n may be nil.
func (n *nearest) passed(m marks) bool {
	if n == nil {
		return true
	}
	f := m.covering(n.At)
	return f == nil || f.Seen.has(n.At.Seq) || f.Waived.has(n.At.Seq)
}

// addTo explains a hold to an operator. n may be nil.
func (n *nearest) addTo(m marks, h api.Hold) api.Hold {
	if n.passed(m) {
		return h
	}
	h.Nearest = n.public()
	if summary := h.Nearest.Summary(); summary != "" {
		h.Detail += fmt.Sprintf(". The held write differs from action %s in %s", n.ActionID, summary)
	}
	return h
}
