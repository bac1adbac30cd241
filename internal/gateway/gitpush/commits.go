package gitpush

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// The pack is a guest's, so these bound the work of reading it. What lies beyond
// them is not known to be a fast-forward.
const (
	maxCommits     = 20_000
	maxCommitBytes = 16 << 20
	maxSteps       = 1_000_000
)

// history is the commits of a pack.
type history struct {
	parents map[string][]string
	steps   int
}

// readCommits reads the commits with which git begins a pack. It stops at
// anything else, and at anything damaged.
func readCommits(pack io.Reader, idLength int) *history {
	h, objects := &history{parents: map[string][]string{}}, packfile.NewScanner(pack)
	_, count, err := objects.Header()
	if err != nil {
		return h
	}
	byOffset, room := map[int64][]byte{}, int64(maxCommitBytes)
	for range min(count, maxCommits) {
		header, err := objects.NextObjectHeader()
		if err != nil || header.Length < 0 || header.Length > room {
			break
		}
		commit := readCommit(objects, header, byOffset, room)
		if commit == nil {
			break
		}
		byOffset[header.Offset] = commit
		room -= max(header.Length, int64(len(commit)))
		h.parents[commitID(commit, idLength)] = parentsOf(commit)
	}
	return h
}

// readCommit returns nil unless the object is a commit of at most room bytes.
func readCommit(objects *packfile.Scanner, header *packfile.ObjectHeader, byOffset map[int64][]byte, room int64) []byte {
	base := byOffset[header.OffsetReference]
	isDelta := header.Type == plumbing.OFSDeltaObject && base != nil
	if !isDelta && header.Type != plumbing.CommitObject {
		return nil
	}
	var content bytes.Buffer
	if _, _, err := objects.NextObject(&content); err != nil {
		return nil
	}
	if !isDelta {
		return content.Bytes()
	}
	// A delta starts with the sizes of its base and its result.
	sizes := bytes.NewReader(content.Bytes())
	_, _ = binary.ReadUvarint(sizes) // PatchDelta checks it
	size, err := binary.ReadUvarint(sizes)
	if err != nil || size > uint64(room) {
		return nil
	}
	commit, err := packfile.PatchDelta(base, content.Bytes())
	if err != nil {
		return nil
	}
	return commit
}

func commitID(commit []byte, idLength int) string {
	object := fmt.Appendf(nil, "commit %d\x00%s", len(commit), commit)
	if idLength == 2*sha256.Size {
		return fmt.Sprintf("%x", sha256.Sum256(object))
	}
	return fmt.Sprintf("%x", sha1.Sum(object))
}

func parentsOf(commit []byte) (parents []string) {
	headers, _, _ := strings.Cut(string(commit), "\n\n")
	for line := range strings.SplitSeq(headers, "\n") {
		if parent, ok := strings.CutPrefix(line, "parent "); ok {
			parents = append(parents, parent)
		}
	}
	return parents
}

// leadsTo reports whether ancestor is reached from a commit through the pack's own.
func (h *history) leadsTo(commit, ancestor string) bool {
	visited := map[string]bool{}
	for next := []string{commit}; len(next) > 0; next = next[1:] {
		for _, parent := range h.parents[next[0]] {
			h.steps++
			switch {
			case h.steps > maxSteps:
				return false
			case parent == ancestor:
				return true
			case !visited[parent]:
				visited[parent], next = true, append(next, parent)
			}
		}
	}
	return false
}
