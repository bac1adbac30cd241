package diff

import (
	"bytes"
	"cmp"
	"strconv"
	"syscall"
	"time"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

var fileTypes = map[uint32]api.FileType{syscall.S_IFREG: api.FileRegular, syscall.S_IFDIR: api.FileDirectory, syscall.S_IFLNK: api.FileSymlink}

// pair is one path on both sides. It is nil on a side that lacks it.
type pair struct {
	a, b *guest.ScanEntry
	// unsettled is true if only sums can tell whether the content differs.
	unsettled, sumsDiffer bool
}

func typeOf(e *guest.ScanEntry) uint32 { return e.Mode & syscall.S_IFMT }

// mayDifferInContent goes by ctime, which a program cannot set back as it can mtime. An equal
// one counts only if it is from the shared history, since two forks can write in the same tick.
func (p *pair) mayDifferInContent(sharedUntil time.Time) bool {
	a, b := p.a, p.b
	if a == nil || b == nil || typeOf(a) != syscall.S_IFREG || typeOf(b) != syscall.S_IFREG || a.Size != b.Size || a.Size == 0 {
		return false
	}
	untouched := a.Inode != 0 && a.Inode == b.Inode && a.ChangedAt == b.ChangedAt && time.Unix(0, a.ChangedAt).Before(sharedUntil)
	return !untouched
}

func (p *pair) differs() bool { return p.a == nil || p.b == nil || len(p.fields()) > 0 }

// fields says what differs in a path that both sides have.
func (p *pair) fields() (fields []string) {
	a, b := p.a, p.b
	if typeOf(a) != typeOf(b) {
		return []string{"type"}
	}
	if a.Size != b.Size || a.Device != b.Device || p.sumsDiffer {
		fields = append(fields, "content")
	}
	if !bytes.Equal(a.Target, b.Target) {
		fields = append(fields, "link_target")
	}
	if a.Mode != b.Mode {
		fields = append(fields, "mode")
	}
	if a.UID != b.UID || a.GID != b.GID {
		fields = append(fields, "owner")
	}
	return fields
}

// view also returns how many bytes of text the guests chose in it.
func (p *pair) view() (_ api.FileDiff, size int) {
	state := func(e *guest.ScanEntry) *api.FileState {
		if e == nil {
			return nil
		}
		target := escape(e.Target)
		size += len(target)
		return &api.FileState{Type: cmp.Or(fileTypes[typeOf(e)], api.FileOther), Size: e.Size, Mode: e.Mode & 0o7777, UID: e.UID, GID: e.GID, LinkTarget: target}
	}
	file := api.FileDiff{Path: escape(cmp.Or(p.a, p.b).Path), A: state(p.a), B: state(p.b)}
	switch {
	case p.a == nil:
		file.Change = api.DiffAdded
	case p.b == nil:
		file.Change = api.DiffRemoved
	default:
		file.Change, file.Fields = api.DiffChanged, p.fields()
	}
	return file, size + len(file.Path)
}

func escape(name []byte) string {
	quoted := strconv.Quote(string(name))
	return quoted[1 : len(quoted)-1]
}
