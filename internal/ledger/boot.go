package ledger

import "github.com/cairn-runtime/terraform-provider-cairn/internal/catalog"

// WithoutMemory returns the marks of a guest that boots from a checkpoint's disk: it has seen
// nothing, been told nothing, and had nothing waived.
//
// Having no marks at all would do only for the session that the disk came from. The heads
// make an independent fork answer for the actions before its checkpoint, which it would
// otherwise send again. The outbox brings the proposals that the disk may show as made.
func WithoutMemory(raw catalog.Marks) (catalog.Marks, error) {
	m, err := decodeMarks(raw)
	if err != nil || len(m) == 0 {
		return nil, err
	}
	for i, f := range m {
		m[i] = &familyMarks{Family: f.Family, Head: f.Head, Outbox: f.Outbox}
	}
	if c := m.carried(); c != nil {
		c.Answered = nil
	}
	return m.encode()
}
