package diff

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

var errTooManyEntries = errors.New("a side has more entries than are looked at")

// Tree is one side's files.
type Tree struct {
	// Name begins each of its errors.
	Name string
	Scan func(context.Context, guest.ScanCall) (guest.Scan, error)
}

func (t Tree) ask(ctx context.Context, call guest.ScanCall) (guest.Scan, error) {
	scan, err := t.Scan(ctx, call)
	if err != nil {
		return scan, fmt.Errorf("%s: %w", t.Name, err)
	}
	if len(scan.Sums) != len(call.Hash) || len(scan.Entries) > guest.ScanPage || scan.More && len(scan.Entries) == 0 {
		return scan, t.misbehaved()
	}
	return scan, nil
}

func (t Tree) misbehaved() error {
	return api.Errorf(api.CodeGuestFailed, "%s: the guest's agent gave a list of files that makes no sense", t.Name)
}

// cursor reads a tree in order, and holds one page of it.
type cursor struct {
	Tree
	root, last []byte
	page       []guest.ScanEntry
	ended      bool
	seen       int
}

// peek returns the next entry, or nil after the last.
func (c *cursor) peek(ctx context.Context) (*guest.ScanEntry, error) {
	if len(c.page) == 0 && !c.ended {
		if err := c.turnPage(ctx); err != nil {
			return nil, err
		}
	}
	if len(c.page) == 0 {
		return nil, nil
	}
	if c.seen == api.MaxDiffEntries {
		return nil, errTooManyEntries
	}
	return &c.page[0], nil
}

// take returns a copy of what peek did, which does not keep its page in memory.
func (c *cursor) take() *guest.ScanEntry {
	entry := c.page[0]
	c.page, c.seen = c.page[1:], c.seen+1
	return &entry
}

func (c *cursor) turnPage(ctx context.Context) error {
	scan, err := c.ask(ctx, guest.ScanCall{Root: c.root, After: c.last})
	if err != nil {
		return err
	}
	for _, entry := range scan.Entries {
		tooLong := max(len(entry.Path), len(entry.Target)) > api.MaxPathBytes
		if tooLong || !bytes.HasPrefix(entry.Path, c.root) || order(c.last, entry.Path) >= 0 {
			return c.misbehaved()
		}
		c.last = entry.Path
	}
	c.page, c.ended = scan.Entries, !scan.More
	return nil
}

// order compares paths name by name, so "/a/z" comes before "/a.txt".
func order(a, b []byte) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}
