// Package pager serves images from the store as files on one FUSE mount.
//
// Each file is a volume: an immutable base, fetched as it is read, under the pages
// written since. Written pages stay on this host until the volume is closed, so a
// running VM depends on its base alone and never on the images committed from it.
// A base can also be a hold, which is a moment of another volume that is yet to be stored.
//
// [Serve] runs in a process of its own, and a [Client] controls it. Its directory holds:
//
//	lock     held while a pager runs
//	control  the control socket
//	mnt/ID   the volumes
//	disks/ID what was written to each Disk volume
package pager

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/store"
)

// MaxSize is the size of the largest volume: a disk of 1 TiB, with room for the kernel's modules.
const MaxSize = 1<<40 + 2<<30

const (
	pageSize      = 4096
	pagesPerChunk = store.ChunkSize / pageSize
)

// A Kind says how a volume is used.
type Kind string

const (
	// Disk is writable. What was fsynced survives the pager and the host.
	Disk Kind = "disk"
	// Memory is writable and meant to be mapped shared. It is never durable.
	Memory Kind = "memory"
	// Shared is read-only. Volumes with the same base are one inode, and so share page cache.
	Shared Kind = "shared"
	// Diff is writable, bypasses the page cache and is never durable. Page-aligned
	// writes to it fetch nothing. One that fails for lack of space must be repeated before a seal.
	Diff Kind = "diff"
)

// A Spec describes a volume to open.
type Spec struct {
	ID   string      `json:"id"`
	Kind Kind        `json:"kind"`
	Base store.Image `json:"base"`
	// Hold, if set, names what stands in for Base, which then gives only the size.
	Hold string `json:"hold,omitempty"`
	// Prefetch is fetched in the background, in order. Ranges outside Base are ignored.
	Prefetch []Range `json:"prefetch,omitempty"`
}

// A Range is a run of bytes in a volume.
type Range struct {
	Offset int64 `json:"offset"`
	Length int64 `json:"length"`
}

// A Layer names the content that a volume had when it was sealed.
type Layer uint64

// Committed is the result of storing a layer.
type Committed struct {
	Image store.Image `json:"image"`
	// ChangedBytes is the size of the chunks that differ from the previous commit, or else the base.
	ChangedBytes int64 `json:"changed_bytes"`
	// StoredBytes is how much the store grew.
	StoredBytes int64 `json:"stored_bytes"`
}

// Stats describes how a volume's base has been used. Zeros need no fetching and are not counted.
type Stats struct {
	// ReadBytes is the size of the distinct chunks fetched, on demand or by prefetch.
	ReadBytes int64 `json:"read_bytes"`
	// Touched holds the first chunks that were demanded, in that order, with neighbours
	// joined. What was only prefetched is left out, so a list that is fed back as
	// Prefetch does not grow.
	Touched []Range `json:"touched,omitempty"`
	// Fault is the first reason why a read or write of the volume failed.
	Fault string `json:"fault,omitempty"`
}

var (
	// ErrNotRunning reports that no pager answers in the directory.
	ErrNotRunning = errors.New("the pager is not running")
	// ErrAlreadyRunning reports that another pager has the directory.
	ErrAlreadyRunning = errors.New("a pager is already running")
	// ErrNotOpen reports a volume that was never opened, was closed, or died with an earlier pager.
	ErrNotOpen = errors.New("not open")
)

var idPattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}$`)

func validateID(id string) error {
	if !idPattern.MatchString(id) {
		return errors.New("an ID has 1 to 200 letters, digits, dots, hyphens and underscores, and starts with no dot or hyphen")
	}
	return nil
}

func (s Spec) validate() error {
	switch s.Kind {
	case Disk, Memory, Shared, Diff:
	default:
		return fmt.Errorf("kind %q is not one of %s, %s, %s and %s", s.Kind, Disk, Memory, Shared, Diff)
	}
	if s.Base.Size <= 0 || s.Base.Size > MaxSize {
		return fmt.Errorf("its base has %d bytes, and must have between 1 byte and %d GiB", s.Base.Size, MaxSize>>30)
	}
	return validateID(s.ID)
}

func ceilDiv(n, unit int64) int64 { return (n + unit - 1) / unit }
