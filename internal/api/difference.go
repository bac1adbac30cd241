package api

import (
	"fmt"
	"slices"
	"strings"
)

// Difference says how a write that was held differs from the missed action most like
// it. It has names and no values, since the action may be another session's.
type Difference struct {
	ActionID string `json:"action_id"`
	// Fields are selectors, as a route's ignore and key take them.
	Fields []string `json:"fields,omitempty"`
	// MoreFields counts those that were left off the list.
	MoreFields int `json:"more_fields,omitempty"`
	// Parts differ in a way that no selector names, such as "path" or "body".
	Parts []string `json:"parts,omitempty"`
}

// Summary lists what differs, to follow "it differs in". It is empty if nothing is known to.
func (d *Difference) Summary() string {
	items := slices.Clone(d.Fields)
	switch {
	case d.MoreFields == 1:
		items = append(items, "1 more field")
	case d.MoreFields > 1:
		items = append(items, fmt.Sprintf("%d more fields", d.MoreFields))
	}
	for _, part := range d.Parts {
		items = append(items, "its "+part)
	}
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}
