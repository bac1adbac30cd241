package agent

import (
	"cmp"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

const metadataPrefix = "user."

// describer reads the guest's users and groups once, for any number of entries.
type describer struct {
	users, groups map[string]string // by number
	buffer        []byte
}

func newDescriber() describer {
	return describer{users: namesIn("/etc/passwd"), groups: namesIn("/etc/group"), buffer: make([]byte, api.MaxFileMetadataBytes)}
}

func namesIn(file string) map[string]string {
	text, _ := os.ReadFile(file) // an image need not have it
	names := map[string]string{}
	for _, entry := range slices.Backward(entries(string(text), 3)) {
		names[entry[2]] = entry[0]
	}
	return names
}

func (d describer) describe(path string) (guest.FileEntry, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return guest.FileEntry{}, err
	}
	stat := info.Sys().(*syscall.Stat_t)
	uid, gid := strconv.Itoa(int(stat.Uid)), strconv.Itoa(int(stat.Gid))
	entry := guest.FileEntry{
		Name: info.Name(), Path: path, Type: typeOf(info), Size: info.Size(), Mode: stat.Mode & 0o7777,
		Owner: cmp.Or(d.users[uid], uid), Group: cmp.Or(d.groups[gid], gid), Metadata: d.metadata(path),
	}
	// JSON has no form for other years, and a tmpfs allows them.
	if modified := info.ModTime().UTC(); modified.Year() >= 0 && modified.Year() <= 9999 {
		entry.ModifiedAt = modified
	}
	if entry.Type == api.FileSymlink {
		// Either fails only if the link has just changed.
		entry.LinkTarget, _ = os.Readlink(path)
		if target, err := os.Stat(path); err == nil {
			entry.ResolvedType = typeOf(target)
			entry.ResolvedPath, _ = filepath.EvalSymlinks(path)
		}
	}
	return entry, nil
}

func typeOf(info fs.FileInfo) api.FileType {
	switch info.Mode().Type() {
	case 0:
		return api.FileRegular
	case fs.ModeDir:
		return api.FileDirectory
	case fs.ModeSymlink:
		return api.FileSymlink
	}
	return api.FileOther
}

// metadata leaves out what this user may not read, and what is over the limit.
func (d describer) metadata(path string) map[string]string {
	size, err := unix.Listxattr(path, d.buffer)
	if err != nil {
		return nil
	}
	metadata := map[string]string{}
	for name := range strings.SplitSeq(string(d.buffer[:size]), "\x00") {
		key, ours := strings.CutPrefix(name, metadataPrefix)
		if !ours {
			continue
		}
		if size, err := unix.Getxattr(path, name, d.buffer); err == nil {
			metadata[key] = string(d.buffer[:size])
		}
	}
	return metadata
}

// listDirectory goes in order of name, with each directory before what is in it. It
// follows a link only at the top, and passes over what it cannot read below that.
func listDirectory(r *http.Request, call guest.FileCall) (any, error) {
	var list guest.FileList
	d, position := newDescriber(), int64(0)
	var walk func(dir string, depth int) error
	walk = func(dir string, depth int) error {
		children, err := os.ReadDir(dir)
		for _, child := range children {
			list.More = position >= call.Offset+guest.FilePage
			if list.More || r.Context().Err() != nil {
				break
			}
			position++
			path := filepath.Join(dir, child.Name())
			if position > call.Offset {
				if entry, err := d.describe(path); err == nil {
					list.Entries = append(list.Entries, entry)
				}
			}
			if child.IsDir() && depth > 1 {
				_ = walk(path, depth-1)
			}
		}
		return err
	}
	err := walk(call.Path, call.Depth)
	return list, err
}
