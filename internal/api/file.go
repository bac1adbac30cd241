package api

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// HeaderFileBytes comes with a file's content, and is the size of the whole file.
const HeaderFileBytes = "Cairn-File-Bytes"

// Limits on file operations.
const (
	MaxPathBytes = 4095
	// MaxFileMetadataBytes counts a file's keys and values together.
	MaxFileMetadataBytes = 4096
	// MaxListedFiles bounds all the pages of one list.
	MaxListedFiles = 100_000
)

// FileRef names a path in a guest, and who acts on it.
type FileRef struct {
	// Path starts from the image's working directory if it is relative, and from
	// the user's home if it is "~" or begins with "~/".
	Path string `json:"path"`
	// User is as for a command. The guest checks that user's permissions.
	User string `json:"user,omitempty"`
}

// FileType is what kind of thing a path names.
type FileType string

// The types of file. FileOther is a socket, a pipe or a device.
const (
	FileRegular   FileType = "file"
	FileDirectory FileType = "directory"
	FileSymlink   FileType = "symlink"
	FileOther     FileType = "other"
)

// FileEntry describes a path. The guest chose all of it.
type FileEntry struct {
	Name string `json:"name"`
	// Path is absolute.
	Path string   `json:"path"`
	Type FileType `json:"type"`
	Size int64    `json:"size"`
	// Mode has the twelve bits that chmod sets.
	Mode uint32 `json:"mode"`
	// Owner and Group are names, or numbers that have none.
	Owner      string    `json:"owner"`
	Group      string    `json:"group"`
	ModifiedAt time.Time `json:"modified_at"`
	// LinkTarget is what a symbolic link holds. ResolvedPath and ResolvedType
	// say where it leads in the end, unless it is broken.
	LinkTarget   string   `json:"link_target,omitempty"`
	ResolvedPath string   `json:"resolved_path,omitempty"`
	ResolvedType FileType `json:"resolved_type,omitempty"`
	// Metadata is the extended attributes whose names begin with "user.", less that.
	Metadata map[string]string `json:"metadata,omitempty"`
}

// FileRead selects a file's content. A Length of 0 means all from Offset on.
type FileRead struct {
	FileRef
	Offset, Length int64
}

// FileWrite makes or replaces a file, and the directories above it.
type FileWrite struct {
	FileRef
	// Mode is in octal. The default is that of the file replaced, or else "644".
	Mode string
	// Metadata replaces all that the file had.
	Metadata map[string]string
}

// DirectoryCreate makes a directory, and those above it.
type DirectoryCreate struct {
	FileRef
	// Mode is in octal. The default is "755".
	Mode string `json:"mode,omitempty"`
}

// FileMove renames a path within one filesystem, over any file that is at To.
// It makes the directories above To.
type FileMove struct {
	FileRef
	To string `json:"to"`
}

// Validate checks the path.
func (r FileRef) Validate() error {
	var v Validator
	v.guestPath("path", r.Path)
	return v.Err()
}

// Validate checks the request.
func (r FileRead) Validate() error {
	var v Validator
	v.guestPath("path", r.Path)
	if r.Offset < 0 || r.Length < 0 {
		v.Addf("", "offset and length cannot be negative")
	}
	return v.Err()
}

// Validate checks the request.
func (w FileWrite) Validate() error {
	var v Validator
	v.guestPath("path", w.Path)
	v.octalMode(w.Mode)
	size := 0
	for key, value := range Sorted(w.Metadata) {
		size += len(key) + len(value)
		if key == "" || len(key) > 250 || strings.ContainsAny(key, "=\x00") {
			v.Addf(Key("metadata", key), `a key has 1 to 250 bytes, with no "=" or NUL`)
		}
	}
	if size > MaxFileMetadataBytes {
		v.Addf("metadata", "has %d bytes, and the limit is %d", size, MaxFileMetadataBytes)
	}
	return v.Err()
}

// Validate checks the request.
func (c DirectoryCreate) Validate() error {
	var v Validator
	v.guestPath("path", c.Path)
	v.octalMode(c.Mode)
	return v.Err()
}

// Validate checks the request.
func (m FileMove) Validate() error {
	var v Validator
	v.guestPath("path", m.Path)
	v.guestPath("to", m.To)
	return v.Err()
}

func (v *Validator) guestPath(field, name string) {
	if name == "" || len(name) > MaxPathBytes || strings.ContainsRune(name, 0) || strings.ToValidUTF8(name, "") != name {
		v.Addf(field, "a path has 1 to %d bytes of UTF-8, with no NUL", MaxPathBytes)
	}
}

func (v *Validator) octalMode(mode string) {
	if _, err := strconv.ParseUint(cmp.Or(mode, "0"), 8, 12); err != nil {
		v.Addf("mode", `%q is not an octal mode such as "644"`, mode)
	}
}
