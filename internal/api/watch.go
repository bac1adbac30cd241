package api

// WatchCreate begins to record the changes in a directory. A watch lives in the
// guest, so it is checkpointed, forked and rolled back with it.
type WatchCreate struct {
	FileRef
	Recursive bool `json:"recursive,omitempty"`
	// Entries adds to each event what its path names when the event is read.
	Entries bool `json:"entries,omitempty"`
}

// Watch is a directory whose changes are being recorded.
type Watch struct {
	ID   string `json:"id"`
	Path string `json:"path"`
}

// FileChange is what happened to a path.
type FileChange string

// The changes. A move is FileRenamed of the old name, and FileCreated of the new.
const (
	FileCreated FileChange = "create"
	FileWritten FileChange = "write"
	FileRemoved FileChange = "remove"
	FileRenamed FileChange = "rename"
	// FileChmodded is any change of mode, owner, times or metadata.
	FileChmodded FileChange = "chmod"
)

// FileEvent is one change.
type FileEvent struct {
	Type FileChange `json:"type"`
	// Name is relative to the watch's directory, which is itself ".".
	Name  string     `json:"name"`
	Entry *FileEntry `json:"entry,omitempty"`
}

// FileEvents is a watch's events from an offset on. The first has the offset 0.
// A read can be repeated.
type FileEvents struct {
	Events     []FileEvent `json:"events"`
	NextOffset int64       `json:"next_offset"`
	// Lost is true if changes before or among these were not kept.
	Lost bool `json:"lost,omitempty"`
}
