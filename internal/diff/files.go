package diff

import (
	"bytes"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cairn-runtime/terraform-provider-cairn/internal/api"
	"github.com/cairn-runtime/terraform-provider-cairn/internal/guest"
)

// batchSize is how many pairs wait for their sums at once.
const batchSize = 500

// comparison merges two trees.
type comparison struct {
	a, b        cursor
	sharedUntil time.Time
	files       []api.FileDiff
	bytes       int
	truncated   bool
}

// Files lists the paths at or under root that differ, and says whether a limit cut the list
// short. root is absolute and clean, and sharedUntil is from SharedUntil.
func Files(ctx context.Context, a, b Tree, root string, sharedUntil time.Time) (_ []api.FileDiff, truncated bool, _ error) {
	c := comparison{a: cursor{Tree: a, root: []byte(root)}, b: cursor{Tree: b, root: []byte(root)}, sharedUntil: sharedUntil, files: []api.FileDiff{}}
	for ended := false; !ended && !c.truncated; {
		batch, err := c.nextBatch(ctx)
		c.truncated = errors.Is(err, errTooManyEntries)
		if err != nil && !c.truncated {
			return nil, false, err
		}
		if err := c.compareContent(ctx, batch); err != nil {
			return nil, false, err
		}
		c.list(batch)
		ended = len(batch) < batchSize
	}
	if c.a.seen+c.b.seen == 0 {
		return nil, false, api.Errorf(api.CodeFileNotFound, "neither %s nor %s has %q, or it is left out, or behind a link: give another path", a.Name, b.Name, root)
	}
	return c.files, c.truncated, nil
}

// nextBatch returns the next pairs that differ, or may.
func (c *comparison) nextBatch(ctx context.Context) (batch []*pair, _ error) {
	for len(batch) < batchSize {
		p, err := c.next(ctx)
		if p == nil {
			return batch, err
		}
		p.unsettled = p.mayDifferInContent(c.sharedUntil)
		if p.unsettled || p.differs() {
			batch = append(batch, p)
		}
	}
	return batch, nil
}

// next returns nil at the end of both trees, and with an error.
func (c *comparison) next(ctx context.Context) (*pair, error) {
	a, err := c.a.peek(ctx)
	if err != nil {
		return nil, err
	}
	b, err := c.b.peek(ctx)
	switch {
	case err != nil || a == nil && b == nil:
		return nil, err
	case b == nil || a != nil && order(a.Path, b.Path) < 0:
		return &pair{a: c.a.take()}, nil
	case a == nil || order(a.Path, b.Path) > 0:
		return &pair{b: c.b.take()}, nil
	}
	return &pair{a: c.a.take(), b: c.b.take()}, nil
}

// compareContent has both guests hash the files that nothing else settles.
func (c *comparison) compareContent(ctx context.Context, batch []*pair) error {
	var (
		unsettled []*pair
		call      guest.ScanCall
		ofA, ofB  guest.Scan
	)
	for _, p := range batch {
		if p.unsettled {
			unsettled, call.Hash = append(unsettled, p), append(call.Hash, p.a.Path)
		}
	}
	if len(unsettled) == 0 {
		return nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) { ofA, err = c.a.ask(ctx, call); return err })
	group.Go(func() (err error) { ofB, err = c.b.ask(ctx, call); return err })
	if err := group.Wait(); err != nil {
		return err
	}
	for i, p := range unsettled {
		p.sumsDiffer = !bytes.Equal(ofA.Sums[i], ofB.Sums[i])
	}
	return nil
}

func (c *comparison) list(batch []*pair) {
	for _, p := range batch {
		if !p.differs() {
			continue
		}
		file, size := p.view()
		if len(c.files) == api.MaxDiffFiles || c.bytes+size > api.MaxDiffBytes {
			c.truncated = true
			return
		}
		c.files, c.bytes = append(c.files, file), c.bytes+size
	}
}
