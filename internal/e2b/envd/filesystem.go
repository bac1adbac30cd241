package envd

import (
	"cmp"
	"context"
	"io/fs"
	"strings"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
)

// metadataPrefix sets E2B's metadata apart from a file's other attributes.
const metadataPrefix = "e2b."

type entry struct {
	Name        string            `json:"name"`
	Type        string            `json:"type"`
	Path        string            `json:"path"`
	Size        int64             `json:"size,string"`
	Mode        uint32            `json:"mode"`
	Permissions string            `json:"permissions"`
	Owner       string            `json:"owner"`
	Group       string            `json:"group"`
	ModifiedAt  time.Time         `json:"modifiedTime"`
	LinkTarget  string            `json:"symlinkTarget,omitempty"`
	Metadata    map[string]string `json:"metadata,omitempty"`
}

var (
	fileTypes = map[api.FileType]string{api.FileDirectory: "FILE_TYPE_DIRECTORY", api.FileSymlink: "FILE_TYPE_SYMLINK"}
	typeBits  = map[api.FileType]fs.FileMode{api.FileDirectory: fs.ModeDir, api.FileSymlink: fs.ModeSymlink}
)

// toEntry gives a link the type of what it leads to. It calls a device a file, since the SDKs hide an entry of no type.
func toEntry(e *api.FileEntry) *entry {
	if e == nil {
		return nil
	}
	mode := fs.FileMode(e.Mode).Perm()
	return &entry{
		Name: e.Name, Type: cmp.Or(fileTypes[cmp.Or(e.ResolvedType, e.Type)], "FILE_TYPE_FILE"), Path: e.Path, Size: e.Size,
		Mode: uint32(mode), Permissions: (mode | typeBits[e.Type]).String(), Owner: e.Owner, Group: e.Group, ModifiedAt: e.ModifiedAt.UTC(),
		LinkTarget: cmp.Or(e.ResolvedPath, e.LinkTarget), Metadata: metadataOf(e),
	}
}

func metadataOf(e *api.FileEntry) map[string]string {
	metadata := map[string]string{}
	for name, value := range e.Metadata {
		if key, ok := strings.CutPrefix(name, metadataPrefix); ok {
			metadata[key] = value
		}
	}
	return metadata
}

type pathRequest struct {
	Path string `json:"path"`
}

type entryReply struct {
	Entry *entry `json:"entry"`
}

func replyWith(e *api.FileEntry, err error) (entryReply, error) { return entryReply{toEntry(e)}, err }

func (g guest) stat(ctx context.Context, in *pathRequest) (entryReply, error) {
	return replyWith(g.files.Stat(ctx, g.ref(in.Path)))
}

func (g guest) makeDirectory(ctx context.Context, in *pathRequest) (entryReply, error) {
	made, err := g.files.MakeDirectory(ctx, api.DirectoryCreate{FileRef: g.ref(in.Path)})
	if api.HasCode(err, api.CodeFileExists) {
		// The SDKs take "already exists" to mean that the directory is there.
		existing, _ := g.files.Stat(ctx, g.ref(in.Path))
		if existing != nil && cmp.Or(existing.ResolvedType, existing.Type) != api.FileDirectory {
			err = api.Errorf(api.CodeNotDirectory, "%q exists, and is not a directory", in.Path)
		}
	}
	return replyWith(made, err)
}

type moveRequest struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
}

func (g guest) move(ctx context.Context, in *moveRequest) (entryReply, error) {
	if in.Source == "" || in.Destination == "" {
		return entryReply{}, api.Errorf(api.CodeInvalid, "a move needs a source and a destination")
	}
	return replyWith(g.files.Move(ctx, api.FileMove{FileRef: g.ref(in.Source), To: g.ref(in.Destination).Path}))
}

func (g guest) remove(ctx context.Context, in *pathRequest) (empty, error) {
	if in.Path == "" {
		return empty{}, api.Errorf(api.CodeInvalid, "the path to remove is empty")
	}
	err := g.files.Remove(ctx, g.ref(in.Path), true)
	if api.HasCode(err, api.CodeFileNotFound) {
		return empty{}, nil
	}
	return empty{}, err
}

type listRequest struct {
	pathRequest
	Depth int `json:"depth"`
}

type listReply struct {
	Entries []*entry `json:"entries,omitempty"`
}

func (g guest) listDirectory(ctx context.Context, in *listRequest) (list listReply, _ error) {
	entries, err := g.files.List(ctx, g.ref(in.Path), max(in.Depth, 1))
	for _, e := range entries {
		list.Entries = append(list.Entries, toEntry(&e))
	}
	return list, err
}
