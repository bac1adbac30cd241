package catalog

import (
	"cmp"
	"time"
)

// A Query selects the records that have all that it gives. The zero Query selects
// every record, those that are deleted too.
//
// Records come in the order of their projects and IDs, or newest first. They
// always come newest first from a Query that gives State or a field below it,
// since that is the order of those indexes.
type Query struct {
	// Project is empty for every project. Then only HostID, Shared and Storing, in the
	// order of IDs, are served by an index.
	Project string
	// HostID selects sessions, templates and drills.
	HostID string
	// SessionID selects the checkpoints that were captured from it.
	SessionID string
	// Shared selects the templates that every project may use.
	Shared bool
	// Storing selects the captures of live forks that a host is still working on.
	Storing bool
	Trash   Trash
	Points  Points

	// State selects sessions and templates.
	State  string
	Labels map[string]string
	// TemplateID and FamilyID select sessions and checkpoints.
	TemplateID, FamilyID string
	// OffshootOf selects the independent forks of a checkpoint.
	OffshootOf string
	// Since and Until select what was created at or after one, and before the other.
	Since, Until time.Time
	NewestFirst  bool
}

// Trash says what a Query does with records whose DeletedAt is set.
type Trash int

// The values of Trash.
const (
	WithTrash Trash = iota
	NoTrash
	OnlyTrash
)

// Points says what a Query does with recovery points.
type Points int

// The values of Points.
const (
	WithPoints Points = iota
	NoPoints
	OnlyPoints
)

func (q Query) newestFirst() bool {
	return q.NewestFirst || q.State != "" || len(q.Labels) > 0 || q.TemplateID != "" || q.FamilyID != "" || q.OffshootOf != "" || !q.Since.IsZero() || !q.Until.IsZero()
}

func (t *Table[T, P]) matches(q Query, record P) bool {
	meta, is := record.Metadata(), record.traits()
	for key, want := range q.Labels {
		if got, has := meta.Labels[key]; !has || got != want {
			return false
		}
	}
	allows := func(want, got string) bool { return want == "" || want == got }
	return allows(q.Project, meta.Project) && allows(q.HostID, is.host) && allows(q.SessionID, is.session) &&
		allows(q.State, is.state) && allows(q.TemplateID, is.template) && allows(q.FamilyID, is.family) && allows(q.OffshootOf, is.offshoot) &&
		(is.shared || !q.Shared) && (is.storing || !q.Storing) &&
		(q.Trash == WithTrash || (q.Trash == NoTrash) == meta.DeletedAt.IsZero()) &&
		(q.Points == WithPoints || (q.Points == OnlyPoints) == is.automatic) &&
		(q.Since.IsZero() || !meta.CreatedAt.Before(q.Since)) &&
		(q.Until.IsZero() || meta.CreatedAt.Before(q.Until))
}

// list returns the prefix of the list that has every match of q in its order,
// and that is likely the shortest. It is empty if the index has none.
func (k kind) list(q Query) string {
	var label, trash string
	for key, value := range q.Labels {
		label = max(label, labelTerm(key, value)) // any will do, if it is always the same
	}
	if q.Trash == OnlyTrash {
		trash = termTrash
	}
	session := term("session", q.SessionID)
	if q.Points == OnlyPoints && q.newestFirst() {
		session = term("points", q.SessionID)
	}
	switch {
	case q.newestFirst() && q.Project == "":
		return ""
	case q.newestFirst():
		return k.newestList(q.Project, cmp.Or(session, term("offshoot", q.OffshootOf), term("family", q.FamilyID), label, term("state", q.State), trash, term("template", q.TemplateID), termAll))
	case q.HostID != "":
		return k.hostList(q.HostID)
	case q.Shared:
		return k.clusterList(termShared)
	case q.Storing:
		return k.clusterList(termStoring)
	case q.Project != "" && cmp.Or(session, trash) != "":
		return k.idList(q.Project, cmp.Or(session, trash))
	}
	return ""
}

// within returns the part of a list that can have matches of q beyond a position.
func (q Query) within(list, position string) span {
	s := under(list)
	if !q.newestFirst() && q.Project != "" {
		s = under(list + q.Project + "/")
	}
	if !q.Until.IsZero() {
		s.from = list + stamp(q.Until)
	}
	if !q.Since.IsZero() {
		s.to = under(list + stamp(q.Since)).to
	}
	return s.after(list + position)
}
