package api

import "time"

// Limits on one Lineage, which begins with the newest of each.
const (
	MaxLineageSessions    = 2000
	MaxLineageCheckpoints = 200
)

// Lineage is one family's sessions, checkpoints and actions, with the independent forks that began from it.
// It has no recovery point but one that was asked about.
type Lineage struct {
	FamilyID   string `json:"family_id"`
	TemplateID string `json:"template_id"`
	// TemplateName is empty once the template has been deleted.
	TemplateName string           `json:"template_name,omitempty"`
	Sessions     []LineageSession `json:"sessions"`
	Checkpoints  []Checkpoint     `json:"checkpoints"`
	// OlderSessions and OlderCheckpoints are cursors, which are set if a limit left some out.
	OlderSessions    string `json:"older_sessions,omitempty"`
	OlderCheckpoints string `json:"older_checkpoints,omitempty"`
	// Partial is true unless it has all of both.
	Partial bool `json:"partial,omitempty"`
	// Actions is the latest, oldest first. If a checkpoint was given, those that a
	// rollback to it would not undo are marked as missed.
	Actions []Action `json:"actions"`
	// NextCursor leads to earlier actions.
	NextCursor string `json:"next_cursor,omitempty"`
	// Unreadable says why some of its holds, doubts or actions are missing.
	Unreadable string `json:"unreadable,omitempty"`
}

// LineageFilter says which part of a lineage to get.
type LineageFilter struct {
	Checkpoint  string `query:"checkpoint" doc:"Mark as missed the actions that a rollback to this checkpoint would not undo"`
	Sessions    string `query:"sessions" doc:"The older_sessions of an earlier answer"`
	Checkpoints string `query:"checkpoints" doc:"The older_checkpoints of an earlier answer"`
}

// LineageSession is as much of a session as a tree shows.
type LineageSession struct {
	ID           string       `json:"id"`
	Name         string       `json:"name"`
	CreatedAt    time.Time    `json:"created_at"`
	CheckpointID string       `json:"checkpoint_id,omitempty"`
	State        SessionState `json:"state"`
	Staged       bool         `json:"staged,omitempty"`
	Promoted     bool         `json:"promoted,omitempty"`
	// Independent is true for a fork that has a family of its own, which is not in this Lineage.
	Independent bool `json:"independent,omitempty"`
	Held        bool `json:"held,omitempty"`
	InDoubt     bool `json:"in_doubt,omitempty"`
	Troubled    bool `json:"troubled,omitempty"`
}

// NotUndone is the actions that a guest restored from a checkpoint would know nothing of.
type NotUndone struct {
	// Actions is the oldest of them, and may stop short of Count.
	Actions []Action `json:"actions"`
	Count   int      `json:"count"`
	// AtMost is true if there were too many to read, so that Count may include some that had no effect.
	AtMost bool `json:"at_most,omitempty"`
}
