package store

import (
	"context"
	"slices"
)

// Mark records that an image is needed, at a cost in proportion to what it does
// not share with those marked before. It reads nodes, and no chunk but a damaged one.
//
// If part of the image is lost it marks the rest, and returns an error that
// satisfies [IsDamage]. What lies below a lost node is then unknown, and a Sweep
// could delete it. After any other error, Sweep refuses.
func (c *Collection) Mark(ctx context.Context, im Image) error {
	m := marking{Collection: c}
	err := im.validate()
	if err == nil {
		err = m.mark(ctx, im.root, c.store.height(im))
	}
	if err != nil {
		c.uncertain = true
		return err
	}
	return m.lost
}

// A marking is one call of Mark.
type marking struct {
	*Collection
	lost   error // the first loss
	losses int
}

func (c *Collection) usage(id packID) *usage {
	if u := c.packs[id]; u != nil {
		return u
	}
	if c.others[id] == nil {
		c.others[id] = &usage{}
	}
	return c.others[id]
}

func (c *Collection) walked(r ref) bool { return r.isZero() || c.usage(r.pack).walked.has(r) }

func (m *marking) mark(ctx context.Context, r ref, level int) error {
	if m.walked(r) {
		return nil
	}
	if m.lost != nil {
		ctx = WithoutSearch(ctx) // once is enough to read every index in the store
	}
	losses := m.losses
	copies, err := m.copiesOf(ctx, r, level)
	if err == nil {
		err = m.keep(ctx, r, copies, level)
		if IsDamage(err) {
			// A node has turned out to be damaged, so look for its copies again.
			copies, err = m.copiesOf(ctx, r, level)
			if err == nil {
				err = m.keep(ctx, r, copies, level)
			}
		}
	}
	if IsDamage(err) {
		// What is left of its pack stays, to be repaired.
		m.usage(r.pack).needed.add(r)
		m.losses++
		if m.lost == nil {
			m.lost = err
		}
		return nil
	}
	// A subtree with a loss is walked again for each image, so that each reports it.
	if err == nil && m.losses == losses {
		m.usage(r.pack).walked.add(r)
	}
	return err
}

// copiesOf returns the good copies of r's blob that links lead to, or else one that a search finds.
func (c *Collection) copiesOf(ctx context.Context, r ref, level int) (copies []ref, err error) {
	cause := c.survey.present(ctx, r, level)
	if cause == nil {
		copies = append(copies, r)
	} else if !IsDamage(cause) {
		return nil, cause
	}
	for family, i := []packID{r.pack}, 0; i < len(family); i++ {
		for _, heir := range c.heirs[family[i]] {
			if slices.Contains(family, heir) {
				continue
			}
			family = append(family, heir)
			if c.packs[heir] == nil {
				continue
			}
			x, err := c.store.index(ctx, heir)
			if err != nil && !IsDamage(err) {
				return nil, err
			}
			for other := range x.all(heir, r.hash) {
				if err := c.survey.present(ctx, other, level); err == nil {
					copies = append(copies, other)
				} else if !IsDamage(err) {
					return nil, err
				}
			}
		}
	}
	if len(copies) > 0 {
		// Whichever ref leads to them, the same one comes first.
		slices.SortStableFunc(copies, func(a, b ref) int { return a.pack.compare(b.pack) })
		return copies, nil
	}
	err = c.store.findCopy(ctx, r, level, cause, func(other ref) error {
		copies = []ref{other}
		return c.survey.present(ctx, other, level)
	})
	return copies, err
}

// keep marks the copies of r, and what is below them. Nodes with one hash can place their children
// differently, and a reader may hold any of them.
func (m *marking) keep(ctx context.Context, r ref, copies []ref, level int) error {
	var first *node
	for i, other := range copies {
		n := &zeroNode
		if level > 0 {
			var err error
			if n, err = m.store.node(WithoutSearch(ctx), other, level); err != nil {
				m.survey.damaged[other.pack] = append(m.survey.damaged[other.pack], other.offset)
				return err
			}
		}
		u := m.usage(other.pack)
		if i == 0 {
			first = n
		} else if kept := m.packs[copies[0].pack]; *n == *first && !m.planned && kept != nil {
			// A collection that was cut short left these. One new copy will replace them all.
			kept.mustGo, u.mustGo, u.twinned = true, true, true
			continue
		}
		u.needed.add(other)
		if other.pack != r.pack {
			if u.origins == nil {
				u.origins = map[packID]bool{}
			}
			u.origins[r.pack] = true
		}
		if err := m.markChildren(ctx, n, level-1); err != nil {
			return err
		}
	}
	return nil
}

func (m *marking) markChildren(ctx context.Context, n *node, level int) error {
	if level < 0 {
		return nil
	}
	if level > 0 {
		// This only saves round trips. Damage is met again below.
		if err := m.store.loadNodes(WithoutSearch(ctx), slices.DeleteFunc(slices.Clone(n[:]), m.walked), level); IsOutage(err) {
			return err
		}
	}
	for _, child := range n {
		if err := m.mark(ctx, child, level); err != nil {
			return err
		}
	}
	return ctx.Err()
}
