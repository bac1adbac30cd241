package api

import (
	"slices"
	"strings"
	"time"
)

// Event tells of one change, and who made it. It holds names and IDs, and no
// text that could be a secret.
type Event struct {
	ID    string    `json:"id"`
	Type  string    `json:"type"`
	At    time.Time `json:"timestamp"`
	Actor string    `json:"actor"`
	// Project is empty for an event of the whole cluster.
	Project    string `json:"project,omitempty"`
	ObjectID   string `json:"object_id,omitempty"`
	ObjectName string `json:"object_name,omitempty"`
	// SessionID is the session that the object is, or belongs to.
	SessionID string            `json:"session_id,omitempty"`
	Data      map[string]string `json:"data,omitempty"`
	// Cursor is the place in the log just after this event.
	Cursor string `json:"cursor"`
}

// EventPage is a Page of events, oldest first.
type EventPage struct {
	Items      []Event `json:"items"`
	NextCursor string  `json:"next_cursor,omitempty"`
	// Cursor is how far the log has been read. The last page has one too, to come back with later.
	Cursor string `json:"cursor"`
}

// SinceNow is the Since that passes over every event so far.
const SinceNow = "now"

// EventFilter selects events.
type EventFilter struct {
	Since   string   `query:"since" doc:"Only those after this cursor, or from this RFC 3339 time on, or from \"now\" on"`
	Types   []string `query:"type,explode" doc:"Only those of this type, such as action.in_doubt or session.*. Repeat it to allow several"`
	Object  string   `query:"object" doc:"Only those about the object with this ID or name. A session's include its checkpoints' and actions'"`
	Cluster bool     `query:"cluster" doc:"Read the cluster's log instead of the project's"`
}

// The types of event in a project's log, and in the cluster's.
var (
	ProjectEventTypes = []string{
		"session.created", "session.running", "session.idle", "session.suspended", "session.crashed", "session.failed", "session.expired",
		"session.rolled_back", "session.recovered", "session.updated", "session.deleted", "session.held", "session.waived", "session.muted",
		"template.created", "template.ready", "template.failed", "template.updated", "template.deleted",
		"checkpoint.created", "checkpoint.updated", "checkpoint.deleted", "checkpoint.undeleted", "checkpoint.purged", "checkpoint.damaged",
		"action.in_doubt", "action.settled", "action.resolved", "action.released",
		"proposal.created", "proposal.approved", "proposal.rejected", "proposal.withdrawn", "proposal.expired",
		"promotion.started", "promotion.finished", "promotion.abandoned",
		"policy.created", "policy.updated", "policy.deleted",
		"secret.created", "secret.rotated", "secret.updated", "secret.deleted",
		"ledger.created", "ledger.updated", "ledger.deleted",
		"token.created", "token.deleted",
		"drill.created", "drill.finished", "drill.deleted",
		"webhook.created", "webhook.updated", "webhook.deleted", "webhook.overrun",
		"project.updated", "event.unreadable",
	}
	ClusterEventTypes = []string{
		"host.joined", "host.drained", "host.enabled", "host.lost", "host.dead", "host.forgotten",
		"quarantine.imposed", "quarantine.lifted", "store.damaged", "cluster.restored", "event.unreadable",
	}
)

// MatchesEvent reports whether a type is among patterns, each of which is a type,
// KIND.* or *. No patterns match every type.
func MatchesEvent(patterns []string, eventType string) bool {
	kind, _, _ := strings.Cut(eventType, ".")
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(p string) bool { return p == eventType || p == kind+".*" || p == "*" })
}

// IsTokenEvent reports whether a type or a pattern is about tokens, which only admins may know of.
func IsTokenEvent(eventType string) bool { return strings.HasPrefix(eventType, "token.") }

// Validate checks the types.
func (f EventFilter) Validate() error {
	var v Validator
	v.eventTypes("type", f.Types, f.Cluster)
	return v.Err()
}

func (v *Validator) eventTypes(path string, patterns []string, cluster bool) {
	own, other, advice := ProjectEventTypes, ClusterEventTypes, "is in the cluster's log: ask for that with cluster"
	if cluster {
		own, other, advice = other, own, "is in a project's log: leave out cluster"
	}
	if limit := len(own) * 2; len(patterns) > limit {
		v.Addf(path, "has %d entries, and the limit is %d", len(patterns), limit)
		return
	}
	for i, pattern := range patterns {
		matches := func(eventType string) bool { return MatchesEvent([]string{pattern}, eventType) }
		switch {
		case slices.ContainsFunc(own, matches):
		case slices.ContainsFunc(other, matches):
			v.Addf(Index(path, i), "%q %s", pattern, advice)
		default:
			v.Addf(Index(path, i), `%.80q is not a type of event, such as "action.in_doubt" or "session.*": the guide to events lists them`, pattern)
		}
	}
}
