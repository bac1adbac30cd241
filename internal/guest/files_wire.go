package guest

import (
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// HeaderFileBytes comes with a file's content, and is the size of the whole file.
const HeaderFileBytes = "Cairn-File-Bytes"

// FilePage is the most entries or events in one reply. It keeps a reply within maxTokens.
const FilePage = 500

// FileCall has the arguments of every file operation. A path is absolute, or begins with "~".
type FileCall struct {
	Path     string            `json:"path,omitempty"`
	User     string            `json:"user,omitempty"`
	To       string            `json:"to,omitempty"`
	Mode     string            `json:"mode,omitempty"`
	Metadata map[string]string `json:"metadata,omitempty"`
	// Offset counts bytes, entries or events.
	Offset    int64         `json:"offset,omitempty"`
	Length    int64         `json:"length,omitempty"`
	Depth     int           `json:"depth,omitempty"`
	Recursive bool          `json:"recursive,omitempty"`
	Entries   bool          `json:"entries,omitempty"`
	WatchID   string        `json:"watch_id,omitempty"`
	Wait      time.Duration `json:"wait_ns,omitempty"`
}

// FileEntry describes a path.
type FileEntry struct {
	Name         string            `json:"name"`
	Path         string            `json:"path"`
	Type         api.FileType      `json:"type"`
	Size         int64             `json:"size"`
	Mode         uint32            `json:"mode"`
	Owner        string            `json:"owner"`
	Group        string            `json:"group"`
	ModifiedAt   time.Time         `json:"modified_at"`
	LinkTarget   string            `json:"link_target,omitempty"`
	ResolvedPath string            `json:"resolved_path,omitempty"`
	ResolvedType api.FileType      `json:"resolved_type,omitempty"`
	Metadata     map[string]string `json:"metadata,omitempty"`
}

// view drops a time that JSON parses but cannot print, such as one whose zone is 24 hours ahead.
func (e FileEntry) view() api.FileEntry {
	if _, err := e.ModifiedAt.MarshalJSON(); err != nil {
		e.ModifiedAt = time.Time{}
	}
	return api.FileEntry(e)
}

// FileList is one page of entries.
type FileList struct {
	Entries []FileEntry `json:"entries"`
	More    bool        `json:"more,omitempty"`
}

// FileEvent is one change.
type FileEvent struct {
	Type  api.FileChange `json:"type"`
	Name  string         `json:"name"`
	Entry *FileEntry     `json:"entry,omitempty"`
}

// FileEvents is a watch's events from an offset on.
type FileEvents struct {
	Events     []FileEvent `json:"events"`
	NextOffset int64       `json:"next_offset"`
	Lost       bool        `json:"lost,omitempty"`
}
