package api

import "time"

// Limits on one diff.
const (
	// MaxDiffFiles bounds the files that are listed, and MaxDiffBytes their paths and link targets together.
	MaxDiffFiles = 10_000
	MaxDiffBytes = 8 << 20
	// MaxDiffEntries bounds the files that are looked at, on each side.
	MaxDiffEntries = 2_000_000
	// MaxDiffProposals bounds the proposals that are looked at on each side, as MaxDiffBytes does their paths.
	MaxDiffProposals = 50_000
	DiffTimeout      = 10 * time.Minute
)

// Diff is what differs between two sessions or checkpoints of one lineage.
type Diff struct {
	A DiffSide `json:"a"`
	B DiffSide `json:"b"`
	// Files is in order of name, with each directory before what is in it.
	Files []FileDiff `json:"files"`
	// FilesTruncated says that a limit was reached, so files after the last one listed may differ too.
	FilesTruncated bool `json:"files_truncated"`
	// Proposals has those of A in its order, and then those that only B has.
	Proposals []ProposalDiff `json:"proposals"`
	// ProposalsOmitted says that a side has too many, so none were compared.
	ProposalsOmitted bool `json:"proposals_omitted"`
}

// DiffSide is one of the two things compared.
type DiffSide struct {
	Kind string `json:"kind" enum:"session,checkpoint"`
	ID   string `json:"id"`
	Name string `json:"name"`
}

// DiffChange says what became of something between A and B.
type DiffChange string

// What is added is only in B, and what is removed is only in A.
const (
	DiffAdded   DiffChange = "added"
	DiffRemoved DiffChange = "removed"
	DiffChanged DiffChange = "changed"
)

// FileDiff is one path that differs. The guests chose all of it.
type FileDiff struct {
	// Path is escaped as in a Go string, so any bytes stay text, and no two paths look alike.
	Path   string     `json:"path"`
	Change DiffChange `json:"change" enum:"added,removed,changed"`
	// Fields says what has changed: "type", "content", "link_target", "mode" or "owner".
	Fields []string   `json:"fields,omitempty"`
	A      *FileState `json:"a,omitempty"`
	B      *FileState `json:"b,omitempty"`
}

// FileState is a path as one side has it.
type FileState struct {
	Type FileType `json:"type"`
	// Size is 0 for all but a regular file.
	Size int64 `json:"size"`
	// Mode has the twelve bits that chmod sets.
	Mode uint32 `json:"mode"`
	UID  uint32 `json:"uid"`
	GID  uint32 `json:"gid"`
	// LinkTarget is escaped as a FileDiff's path is.
	LinkTarget string `json:"link_target,omitempty"`
}

// ProposalDiff is one proposed write that differs.
type ProposalDiff struct {
	Change DiffChange `json:"change" enum:"added,removed,changed"`
	// Fields says what has changed: "content", "state" or both.
	Fields []string  `json:"fields,omitempty"`
	A      *Proposal `json:"a,omitempty"`
	B      *Proposal `json:"b,omitempty"`
}
